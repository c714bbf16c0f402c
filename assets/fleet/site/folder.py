"""The folder that a site is written to. A file that has not changed is left alone, and so is one that is not ours."""

import re
from contextlib import suppress
from pathlib import Path

from resources.errors import UsageError
from resources.settings import Settings

MARKER = ".edgekeeper-site"

_TOP_LEVEL = "index.html operators.html 404.html style.css search.js _headers servers groups index".split()
_COMES_AND_GOES = re.compile(
    r"servers/[a-z0-9-]*-[0-9a-f]{12}/(index\.html|server\.json|badge\.svg|envelope\.json)"
    r"|(groups|index)/\d+\.(html|json|js)"
)


class SiteFiles:
    """The files that one process has put into the folder."""

    def __init__(self, path: Path) -> None:
        self.path, self.written = path, 0
        self._kept: set[str] = set()

    @property
    def files(self) -> int:
        return len(self._kept)

    def put(self, name: str, text: str) -> None:
        file, content = self.path / name, text.encode(errors="backslashreplace")
        self._kept.add(name)
        try:
            if file.read_bytes() == content:
                return
        except FileNotFoundError:
            file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
        self.written += 1

    def include(self, other: "SiteFiles") -> None:
        self._kept |= other._kept
        self.written += other.written


class SiteFolder(SiteFiles):
    def __init__(self, path: Path, settings: Settings) -> None:
        super().__init__(path)
        self.removed = 0
        private = (settings.home, settings.folder, settings.signer.key_file)
        if any(place and place.resolve().is_relative_to(path.resolve()) for place in private):
            raise UsageError(f"{path} holds settings or keys, which must not be published. Name a new folder.")
        if not (path / MARKER).exists():
            if taken := next((name for name in _TOP_LEVEL if (path / name).exists()), None):
                raise UsageError(f"{path / taken} was not written by `publish`. Move it away, or name a new folder.")
            path.mkdir(parents=True, exist_ok=True)
            (path / MARKER).write_text("`edgekeeper publish` writes this folder.\n")

    def remove_the_rest(self) -> None:
        """Whatever an earlier run wrote and this one did not."""
        for pattern in ("servers/*/*", "groups/*", "index/*"):
            for file in list(self.path.glob(pattern)):
                name = file.relative_to(self.path).as_posix()
                if name not in self._kept and _COMES_AND_GOES.fullmatch(name):
                    file.unlink()
                    self.removed += 1
                    with suppress(OSError):
                        file.parent.rmdir()
