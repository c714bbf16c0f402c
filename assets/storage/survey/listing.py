"""Lists a bucket of unknown layout in parallel. One listing is a page after another, so it takes many prefixes."""

from concurrent.futures import ThreadPoolExecutor
from os.path import commonprefix

from resources.stores.base import OnPage, Store

_SIDE_BY_SIDE = 32
_DEEPEST = 3


def list_everything(bucket: Store, on_page: OnPage) -> None:
    """Each object is passed on once. `on_page` may be called from several threads."""
    opened: set[str] = set()
    prefixes: list[str] = []

    waiting = [""]
    with ThreadPoolExecutor(_SIDE_BY_SIDE) as pool:
        for _ in range(_DEEPEST):
            levels = list(pool.map(lambda folder: bucket.scan_level(folder, on_page), waiting))
            opened.update(waiting)
            prefixes += [start for folders in levels if len(folders) > _SIDE_BY_SIDE for start in _starts(folders)]
            waiting = [folder for folders in levels if len(folders) <= _SIDE_BY_SIDE for folder in folders]
            if len(waiting) > _SIDE_BY_SIDE:
                break
    # A start can also match objects that lie beside its folders, and those have been passed on.
    bucket.scan(
        prefixes + waiting,
        lambda page: on_page([listed for listed in page if listed.key[: listed.key.rfind("/") + 1] not in opened]),
    )


def _starts(folders: list[str]) -> list[str]:
    """A few dozen prefixes that cover the folders without overlap. A request for each folder would cost too much."""
    groups = [folders]
    while len(groups) < _SIDE_BY_SIDE // 2 or len(max(groups, key=len)) * _SIDE_BY_SIDE // 4 > len(folders):
        groups.remove(largest := max(groups, key=len))
        length = len(_shared_start(largest)) + 1
        parts: dict[str, list[str]] = {}
        for folder in largest:
            parts.setdefault(folder[:length], []).append(folder)
        groups += parts.values()
    return list(map(_shared_start, groups))


def _shared_start(keys: list[str]) -> str:
    return commonprefix(keys)  # noqa: RUF071 - keys are compared by character
