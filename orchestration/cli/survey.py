"""`survey`: what an unknown bucket or namespace holds."""

from dataclasses import asdict
from typing import Annotated

import typer

from orchestration.cli.console import Json, note, print_json, print_table, say

commands = typer.Typer()

_LEGEND = {
    "state": "small records that belong in D1",
    "blob": "stays where it is, and only its metadata is read",
    "log": "stays where it is, not read",
    "secret": "looks secret, not read",
    "other": "empty, not JSON, or of an unknown type",
    "unreadable": "no sample could be read",
}


@commands.command()
def survey(
    samples: Annotated[int, typer.Option(min=1, max=1000, help="How many objects of a pattern to read.")] = 50,
    word: Annotated[
        list[str] | None, typer.Option(help="A folder, file or field name that is safe to show. May be repeated.")
    ] = None,
    draft: Annotated[bool, typer.Option("--draft", help="Print only the [[table]] entries.")] = False,
    as_json: Json = False,
) -> None:
    """Show the key patterns of the bucket and the namespaces, and draft tables for those that hold state."""
    from assets.storage.progress import Ticker
    from assets.storage.survey.existing import existing_tables
    from assets.storage.survey.survey import survey as survey_stores
    from resources.services import Services
    from resources.settings import BUCKET, SETTINGS_FILE, load_settings

    with Services(load_settings()) as services:
        ticker = Ticker(note, "Listed {:,} objects")
        names = [*[BUCKET] * bool(services.settings.bucket), *services.settings.kv] or [BUCKET]
        stores, existing = {name: services.store(name) for name in names}, existing_tables(services, note)
        found = survey_stores(stores, existing=existing, samples=samples, words=word or (), on_listed=ticker.show)
    objects, size = sum(each.objects for each in found), sum(each.bytes or 0 for each in found)
    drafts = "\n\n".join(each.draft for each in found if each.draft)
    if as_json:
        print_json({"objects": objects, "bytes": size, "patterns": list(map(asdict, found)), "draft": drafts})
    elif draft:
        say(f"\n{drafts}")  # The file that it is appended to may not end in a line break.
    elif not found:
        say("The bucket is empty." if names == [BUCKET] else f"There is no key in {', '.join(names)}.")
    else:
        headings, first = ["Store", "Pattern", "Objects", "Bytes", "Holds", "Table"], int(names == [BUCKET])
        rows = [(each.store, each.pattern, each.objects, each.bytes, each.holds, each.table) for each in found]
        print_table(headings[first:], [row[first:] for row in (*rows, ("", "Total", objects, size or None, "", ""))])
        kinds = {each.holds.value for each in found}
        say("\n" + "\n".join(f"{kind}: {means}" for kind, means in _LEGEND.items() if kind in kinds))
        say("Names that could be personal stand as {parts}. To show one that is not, add --word NAME.")
        if drafts:
            say(f"\n# Drafts from sampled objects. To adopt them: edgekeeper survey --draft >> {SETTINGS_FILE}")
            say('# Write kind = "derived" for a table whose objects are to stay the truth.')
            say(f"\n{drafts}")
