"""`demo`, `init`, `ui` and `status`."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from orchestration.cli.console import Json, announce, note, print_json, print_table, say
from orchestration.cli.context import open_services
from resources.errors import UsageError

if TYPE_CHECKING:
    from orchestration.web.server import UiAddress

commands = typer.Typer()

Port = Annotated[int | None, typer.Option(min=1, max=65535, help="Of the UI, on 127.0.0.1. By default 3000.")]
_OVERVIEW = "/edgekeeper/"
_UI_READY = "The UI is at {} (Ctrl-C stops it)"  # No full stop, which a terminal would take into the link.


@commands.command()
def demo(
    ui: Annotated[bool, typer.Option("--ui/--no-ui", help="Open the UI at the end.")] = True,
    small: Annotated[bool, typer.Option("--small", help="A fiftieth of the bucket, and quick servers.")] = False,
    port: Port = None,
    as_json: Json = False,
) -> None:
    """Run both jobs on invented data, in .edgekeeper-demo, ignoring every configured service."""
    from orchestration.demo import story
    from orchestration.web.server import listen, serve
    from resources.settings import UiSettings

    port, folder = port or UiSettings().port, Path(".edgekeeper-demo")
    if ui:
        listen(port).close()
    tell = note if as_json else say

    def show(address: "UiAddress") -> None:
        tell(_UI_READY.format(address.link(_OVERVIEW)))
        _open_browser(address.link(_OVERVIEW))

    with story.demo(folder.resolve(), small=small, for_ui=ui, tell=tell) as (settings, summary):
        tell(f"Done in {summary['seconds']:.0f} s. In {folder}, try `edgekeeper status` or `edgekeeper report`.")
        if as_json:
            print_json(summary)
        if ui:
            tell("Starting the UI, while the app keeps writing and a round follows every five minutes")
            serve(settings.model_copy(update={"ui": UiSettings(port=port, login=False)}), show, note)


@commands.command()
def init(
    create: Annotated[bool, typer.Option("--create", help="Also create the app's missing tables on D1.")] = False,
    migration: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Write the missing tables as the next wrangler migration instead."),
    ] = None,
    database: Annotated[str | None, typer.Option(help="With --migration: whose tables, if several lack some.")] = None,
    take_over: Annotated[
        bool, typer.Option("--take-over", help="Become the one installation that writes the app's databases.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Create what is missing: the home folder, the databases and their tables, and the signing key."""
    from assets.storage.actions.init import Initialised, initialise
    from assets.storage.definitions.events import table_events
    from assets.storage.load import load_catalogue
    from assets.storage.state.ownership import TAKE_OVER
    from assets.storage.state.verdicts import UNRESOLVED
    from orchestration.launch import open_instance
    from resources.signing.key_file import KeyFile

    if migration and create:
        raise UsageError("--migration leaves the tables to wrangler, and --create makes them now. Give one of them.")
    if database and not migration:
        raise UsageError("--database chooses whose migration is written. Add --migration FOLDER.")
    with open_services() as services:
        settings = services.settings
        done = Initialised()
        if settings.has_storage:
            done = initialise(
                services,
                load_catalogue(settings),
                create_on_d1=create,
                take_over=take_over,
                migrations=migration,
                for_database=database,
            )
        elif migration:
            raise UsageError("No bucket or namespace is set, so there is no table to write a migration for.")
        elif take_over:
            raise UsageError("No bucket is set, so there is nothing to take over. Set EDGEKEEPER_BUCKET.")
        _ = services.ops
        with open_instance(settings) as instance:
            for event in table_events(services, done.taken_over):
                instance.report_runless_asset_event(event)
        if not settings.signer.url:
            KeyFile.from_settings(settings).document()
    phases = {report.table.name: report.phase.value for report in done.taken_over}
    sql = {table.database: "" for table in done.withheld}
    for table in done.withheld:
        sql[table.database] += "".join(f"{statement};\n" for statement in table.ddl())
    if as_json:
        document: dict[str, Any] = {
            "home": str(settings.home),
            "created": [table.name for table in done.created],
            "sql": sql,
        }
        document["migration"] = done.written and str(done.written)
        document["in_migrations"] = {table.name: str(file) for table, file in done.in_migrations.items()}
        return print_json(document | {"taken_over": phases, "not_ours": done.foreign})
    for database, statements in sql.items():
        say(f"-- For database {database}\n{statements}")
    if sql:
        note("Those tables are missing. `edgekeeper init --migration FOLDER` writes them as a wrangler migration,")
        note("and `edgekeeper init --create` creates them now.")
    for file in dict.fromkeys(done.in_migrations.values()):
        names = ", ".join(table.name for table, making in done.in_migrations.items() if making == file)
        say(f"Wrote {file}, which creates {names}." if file == done.written else f"{file} will create {names}.")
    if done.in_migrations:
        say("Run `npx wrangler d1 migrations apply DATABASE`, and then `edgekeeper phase set all r2-only`.")
    elif migration and not sql:
        say("No table is missing, so no migration was written.")
    if done.taken_over:
        rows = (
            [r.table.name, r.phase, r.parity.table_count, r.parity.describe(UNRESOLVED) or "holds"]
            for r in done.taken_over
        )
        print_table(["taken over", "phase", "rows", "parity"], rows)
    elif take_over:
        say("This installation writes the tables already.")
    for problem in dict.fromkeys(done.foreign.values()):
        names = ", ".join(name for name, cause in done.foreign.items() if cause == problem)
        note(f"Nothing will be written to {names}: {problem}. {TAKE_OVER}")
    created = f"Created {len(done.created)} table{'s' * (len(done.created) > 1)}. " if done.created else ""
    (note if sql else say)(
        f"{created}Home is {settings.home}." + ("" if settings.has_storage else " No bucket is set, so storage is off.")
    )


@commands.command()
def ui(port: Port = None, as_json: Json = False) -> None:
    """Start the web server, and the daemon that runs the schedules and sensors."""
    from orchestration.web.server import serve
    from resources.settings import load_settings

    def show(address: "UiAddress") -> None:
        document = {"url": address.link(), "origin": address.origin, "token": address.token}
        announce(_UI_READY.format(address.link(_OVERVIEW)), document, as_json)

    settings = load_settings()
    on_port = settings.ui.model_copy(update={"port": port or settings.ui.port})
    serve(settings.model_copy(update={"ui": on_port}), show, note)


@commands.command()
def status(as_json: Json = False) -> None:
    """Show each table's phase and last comparison, and the state of the fleet. Compares and checks nothing."""
    from assets.fleet.health.status import fleet_status
    from assets.storage.actions.status import storage_status
    from assets.storage.erasure.tombstone import unfinished_erasures
    from assets.storage.follow.lag import follow_status
    from assets.storage.load import load_catalogue

    with open_services() as services:
        following = follow_status(services)
        tables = storage_status(services, load_catalogue(services.settings)) if services.settings.has_storage else None
        fleet = fleet_status(services)
        erasures = unfinished_erasures(services.ops)
    if as_json:
        return print_json(
            {"tables": tables, "follow": following, "fleet": fleet, "unfinished_erasures": list(map(vars, erasures))}
        )
    if tables is None:
        say("No bucket is set, so storage is off.")
    else:
        headings = ["kind", "phase", "rows", "parity", "compared_at"]
        print_table(["table", *headings], ([name, *map(table.get, headings)] for name, table in tables.items()))
    if following:
        say(_following_in_words(following))
    for erasure in erasures:
        say(str(erasure))
    if fleet["servers"] or tables is None:
        say()
        print_table(["fleet", ""], ([name.replace("_", " "), _in_words(value)] for name, value in fleet.items()))


def _open_browser(url: str) -> None:
    import webbrowser

    has_screen = sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys()
    if sys.stdout.isatty() and has_screen:  # With no screen, a text browser would start.
        webbrowser.open(url)


def _following_in_words(status: dict[str, Any]) -> str:
    if status["state"] != "following":
        return f"Follow: {status['state']}" + (f" since {status['seen_at']}." if status["seen_at"] else ".")
    said = f"Follow: lag {status['lag_seconds']:,} s, backlog {status['backlog']:,}."
    return f"{said} {status['problem']}" if status["problem"] else said


def _in_words(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name.replace('_', ' ')} {_in_words(part)}" for name, part in value.items()) or "-"
    return "-" if value is None else str(value)
