"""`backfill`, `reconcile`, `follow`, `check` and `diff`."""

import signal
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import typer

from orchestration.cli.console import Json, in_blocks, note, print_json, print_table, say
from orchestration.cli.context import migration, open_services, run_op
from resources.errors import UsageError

if TYPE_CHECKING:
    from assets.storage.actions.dry_run import DryRun
    from orchestration.storage.runs import CheckedRun

commands = typer.Typer()

Tables = Annotated[list[str] | None, typer.Option("--table", help="A table, or a migration step. May be repeated.")]
Confirm = Annotated[list[str] | None, typer.Option(metavar="TABLE=ROWS", help="Let that many rows past the brake.")]


def _sync_command(job: str) -> Callable[..., None]:
    def command(
        table: Tables = None,
        shard: Annotated[
            list[str] | None, typer.Option(help="0 to f, other, or a range such as 0-7. Leaves out the shared tables.")
        ] = None,
        dry_run: Annotated[bool, typer.Option("--dry-run", help="Write nothing, and estimate the cost.")] = False,
        confirm: Confirm = None,
        as_json: Json = False,
    ) -> None:
        from assets.storage.actions.dry_run import DryRun
        from assets.storage.actions.sync import Mode
        from assets.storage.catalogue.sharding import parse_shards
        from assets.storage.preflight import usable_tables
        from jobs.storage.sync import plan_changes
        from orchestration.storage.runs import run_sync

        with migration() as (services, catalogue):
            shards = parse_shards(shard or [])
            confirmed = {catalogue.table(name).name: rows for name, rows in map(parse_confirmation, confirm or [])}
            tables = [chosen for chosen in catalogue.select(table or []) if chosen.sharding or not shards]
            if not tables:
                raise UsageError("None of those tables has shards. Leave out --shard.")
            if not (tables := usable_tables(services, tables)):
                raise UsageError("That table does not exist yet. Run `edgekeeper init`.")
            if dry_run:
                config = {"job": job, "tables": [t.name for t in tables], "shards": shards, "confirm": confirmed}
                run = run_op(services, plan_changes, config)
                return _print_plan(run.run_id, run.result(DryRun), as_json)
            _print_sync(run_sync(services, catalogue, Mode(job), tables, shards, confirmed), as_json)

    return command


commands.command("backfill", help="Insert and update the rows that the stores call for.")(_sync_command("backfill"))
commands.command("reconcile", help="Backfill, and delete the rows whose source has gone.")(_sync_command("reconcile"))


@commands.command()
def follow(
    seconds: Annotated[float | None, typer.Option(min=0, help="Stop after this long.")] = None, as_json: Json = False
) -> None:
    """Apply the bucket's changes as they happen, until stopped. A bucket needs follow.queue; a folder is watched."""
    from assets.storage.follow.follower import followed_tables
    from assets.storage.follow.loop import FollowReport
    from jobs.storage.follow import follow as follow_job
    from resources.feeds.address import require_feed

    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell starts a background job with it ignored.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with migration() as (services, catalogue):
        require_feed(services.settings)
        followed_tables(catalogue)
        run = run_op(services, follow_job, {"seconds": seconds})
    report = run.result(FollowReport)
    if as_json:
        print_json({"run_id": run.run_id, **report.to_json(), **({"error": report.failure} if report.failure else {})})
    else:
        print_counts(report.to_json()["tables"])
        say(f"Events: {report.heartbeat.events:,}, of which {report.heartbeat.ignored:,} ignored. Run {run.run_id}.")
    if report.failure:
        note(report.failure)
        raise typer.Exit(1)


@commands.command()
def check(as_json: Json = False) -> None:
    """Evaluate every asset check now."""
    from assets.storage.load import load_catalogue
    from assets.storage.preflight import usable_tables
    from orchestration.storage.runs import run_checks

    with open_services() as services:
        if services.settings.has_storage:  # A mistake in the settings gets its one line before any run.
            usable_tables(services, load_catalogue(services.settings).tables)
        run = run_checks(services)
    if not as_json:
        say(f"{len(run.checks) - len(run.failed_checks)} of {len(run.checks)} checks passed.")
    _finish(run, {"checks": run.checks}, as_json)


@commands.command()
def diff(
    table: str,
    everything: Annotated[bool, typer.Option("--all", help="Also list the expected differences.")] = False,
    reveal: Annotated[bool, typer.Option("--reveal", help="Show masked keys and values. Only in a terminal.")] = False,
    as_json: Json = False,
) -> None:
    """List a table's differences from its store, row by row."""
    from assets.storage.actions.diff import differences

    if reveal and not sys.stdout.isatty():
        raise UsageError("--reveal shows personal data, so it works only in a terminal, not into a pipe or a file.")
    with migration() as (services, catalogue):
        report, rows = differences(services, catalogue, catalogue.table(table), expected=everything, reveal=reveal)
    parity, phase = report.parity, report.phase
    if as_json:
        counts = {"source_count": parity.source_count, "table_count": parity.table_count}
        return print_json({"table": table, **counts, "outcomes": parity.outcomes, "differences": rows})
    waiting = set[str]()
    for block in in_blocks(rows):
        headings = [heading for heading in block[0] if any(row[heading] for row in block)]
        titles = ["id" if heading == "conflict" else heading for heading in headings]
        print_table(titles, ([row[heading] for heading in headings] for row in block))
        waiting |= {row["outcome"] for row in block if row["conflict"]}
    by_count = sorted(parity.outcomes.items(), key=lambda counted: (-counted[1], counted[0]))
    outcomes = ", ".join(f"{count:,} {outcome}" for outcome, count in by_count) or "both are empty"
    say(f"{table}: {parity.source_count:,} in the source, {parity.table_count:,} in the table; {outcomes}.")
    for remark in filter(None, [parity.problem, *([] if phase == "cut-over" else parity.gaps)]):
        say(f"{remark[0].upper()}{remark[1:]}.")
    if waiting & {"conflict", "stranded"}:
        say(f"Choose a side with `edgekeeper settle {table} ID --take-r2`, or `--keep-d1`.")
    if waiting & {"invalid", "unreadable"}:
        say(f"Put right what the reason names, or do without that row: `edgekeeper settle {table} ID --keep-d1`.")


def parse_confirmation(text: str) -> tuple[str, int]:
    name, _, rows = text.partition("=")
    if not rows.isdecimal():
        raise UsageError(f"--confirm takes a table and a number of rows, as in articles=120, not {text!r}.")
    return name, int(rows)


def _print_sync(run: "CheckedRun", as_json: bool) -> None:
    if not as_json and run.checks:
        print_counts(run.tables, "rows", "phase")
        say(f"Run {run.run_id}.")
    if unphased := [name for name, counts in run.tables.items() if counts.get("phase") == "none"]:
        note(f"Compared but not written, for want of a phase: {', '.join(unphased)}. See `edgekeeper phase set`.")
    document = {"run_id": run.run_id, "run_ids": [run.run_id], "tables": run.tables}
    _finish(run, document | {"failed_checks": run.failed_checks}, as_json)


def _print_plan(run_id: str, plan: "DryRun", as_json: bool) -> None:
    for remark in [*plan.brakes, *(f"WARNING {warning}" for warning in plan.warnings)]:
        note(remark)
    if as_json:
        return print_json({"run_id": run_id, **plan.to_json()})
    say("A dry run: nothing was written.")
    print_counts(plan.tables, "phase")
    say()
    print_table(
        ["estimate", "count", "at list price", "free allowance"],
        ([cost.what, cost.count, cost.price, cost.share] for cost in plan.estimate.values()),
    )
    if plan.schedule:
        say(plan.schedule)


def print_counts(tables: dict[str, dict[str, Any]], *more: str) -> None:
    unusual = [
        heading
        for heading in ("cascaded", "objects", "pending")
        if any(counts.get(heading) for counts in tables.values())
    ]
    headings = ["inserted", "updated", "deleted", *unusual, *more]
    print_table(["table", *headings], ([name, *map(counts.get, headings)] for name, counts in tables.items()))


def _finish(run: "CheckedRun", document: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(document | ({"error": str(run.failure)} if run.failure else {}))
    for failed in run.failed_checks:
        line = f"{failed['severity'].upper()} {failed['asset']} {failed['name']}: {failed['description']}"
        (note if as_json else say)(line)
    if run.failure:
        note(str(run.failure))
    raise typer.Exit(run.exit_status)
