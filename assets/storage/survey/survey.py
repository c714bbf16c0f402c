"""Lists each store, sorts its keys into patterns, samples them, and drafts tables for those that hold state."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from threading import Lock

from assets.storage.survey.draft import Drafter
from assets.storage.survey.entries import write_entries
from assets.storage.survey.existing import ExistingTable, names_in
from assets.storage.survey.listing import list_everything
from assets.storage.survey.patterns import Pattern, settle
from assets.storage.survey.samples import Holds, join_files, take_sample
from assets.storage.survey.shapes import ShapeCounter
from assets.storage.survey.words import Vocabulary
from resources.stores.base import Listed, Store


@dataclass(frozen=True)
class Surveyed:
    store: str
    pattern: str
    objects: int
    bytes: int | None  # KV does not say.
    holds: Holds
    sampled: int
    table: str | None = None  # With a comma between several.
    draft: str | None = None


def survey(
    stores: Mapping[str, Store],
    *,
    existing: Sequence[ExistingTable] = (),
    samples: int = 50,
    words: Collection[str] = (),
    on_listed: Callable[[int], None] = lambda _: None,
) -> list[Surveyed]:
    vocabulary, examined = Vocabulary([*words, *names_in(existing)]), []
    tables = {table.info.name for table in existing}
    for name, store in stores.items():
        patterns = _patterns(store, ShapeCounter(vocabulary, keep=max(samples, 50)), on_listed)
        sampled = [(pattern, take_sample(store, pattern, samples)) for pattern in patterns]
        sampled = join_files(sampled, samples)
        drafter = Drafter(name, vocabulary, [pattern for pattern, _ in sampled], tables)
        for pattern, sample in sampled:
            examined.append((name, pattern, sample.holds, sample.read, drafter.drafts(pattern, sample)))
    entries = write_entries([draft for *_, drafts in examined for draft in drafts], existing)
    return [
        Surveyed(
            name,
            pattern.template,
            pattern.tally.objects,
            pattern.tally.bytes if stores[name].traits.has_versions else None,
            holds,
            read,
            ", ".join(entries[draft].name for draft in drafts) or None,
            "\n\n".join(entries[draft].text for draft in drafts) or None,
        )
        for name, pattern, holds, read, drafts in examined
    ]


def _patterns(store: Store, counter: ShapeCounter, on_listed: Callable[[int], None]) -> list[Pattern]:
    lock = Lock()

    def take(page: list[Listed]) -> None:
        with lock:
            counter.take(page)
            on_listed(counter.objects)

    if store.traits.has_folders:
        list_everything(store, take)
    else:
        store.scan([""], take)
    return settle(counter)
