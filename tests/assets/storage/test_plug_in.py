"""What a catalogue in Python adds beside its tables, and that the built-in app shows nowhere else."""

import re
import sys
from datetime import UTC, datetime

import dagster as dg
import pytest
import typer

from assets.storage.load import load_catalogue
from assets.storage.voicedrop.catalogue import VOICEDROP
from assets.storage.voicedrop.webhook import MiningSettings
from orchestration.builder import build_definitions
from orchestration.cli.app import app
from resources.errors import UsageError
from resources.services import Services
from resources.settings import Settings, load_settings

THE_APPS_WORDS = re.compile(
    r"voicedrop|mining|miner|anon-|llmlogs|minelogs|refhits|user_sub|\bP[123]\b|\breco\b|(?-i:\busage\b)", re.IGNORECASE
)
NOTES = """
from assets.storage.catalogue import *

NOTES = Table(name="notes", kind=Kind.MOVED, columns=[Column("id")], key=["id"],
              sources=[Source.template("shops/{shop}/{id}")], derive=lambda unit: [unit.parts])
"""
OWN_TABLES = {
    "toml": '[[table]]\nname = "notes"\nkind = "moved"\nsource = "notes/{id}"\nkey = ["id"]\ncolumns.id = "key.id"\n',
    "python": 'catalogue = "tables:CATALOGUE"\n',
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bucket").mkdir()
    (tmp_path / "tables.py").write_text(NOTES + 'CATALOGUE = Catalogue(tables=[NOTES], accounts=Accounts("shops/"))')
    return tmp_path


def configure(folder, text):
    (folder / "edgekeeper.toml").write_text(f'bucket = "bucket"\n{text}')


def shown_in_the_ui(settings):
    with Services(settings) as services:
        definitions = build_definitions(services)
        repository = definitions.get_repository_def()
        triggers = [*repository.schedule_defs, *repository.sensor_defs]
        jobs = [job.get_job_snapshot() for job in repository.get_all_jobs()]
        checks = [spec for asset in definitions.asset_checks for spec in asset.check_specs]
        named = [(trigger.name, trigger.description) for trigger in triggers]
        return repr([definitions.resolve_all_asset_specs(), checks, jobs, named])


def help_texts(command):
    yield from (command.help or "", *(getattr(parameter, "help", None) or "" for parameter in command.params))
    for inner in getattr(command, "commands", {}).values():
        yield from help_texts(inner)


@pytest.mark.parametrize("way", OWN_TABLES)
def test_with_own_tables_there_is_no_trace_of_the_built_in_app(folder, edgekeeper, way):
    assert THE_APPS_WORDS.search(shown_in_the_ui(Settings(folder=folder, home=folder / "other", bucket="bucket")))
    configure(folder, OWN_TABLES[way])

    runs = [edgekeeper(*line.split()) for line in ("init", "doctor", "status", "housekeeping", "backup saved")]
    runs += [edgekeeper("diff", "nothing", status=2), edgekeeper("erase", "nobody", status=2)]
    shown = [
        *(run.stdout + run.stderr for run in runs),
        *help_texts(typer.main.get_command(app)),
        *Settings.model_fields,
        *(file.name for file in (folder / ".edgekeeper").iterdir()),
        shown_in_the_ui(load_settings()),
    ]

    assert THE_APPS_WORDS.findall("\n".join(shown)) == []


@pytest.mark.parametrize("way", OWN_TABLES)
def test_the_built_in_apps_setting_is_unknown_beside_own_tables(folder, monkeypatch, way):
    configure(folder, OWN_TABLES[way])
    monkeypatch.setenv("EDGEKEEPER_MINING__WEBHOOK", "https://example.com/")
    with pytest.raises(UsageError, match=r"mining\.webhook .* no such setting"):
        load_catalogue(load_settings())


def test_a_catalogues_section_is_layered_and_handed_down_like_any_other(folder, monkeypatch):
    def webhook():
        settings = load_settings()
        load_catalogue(settings)
        assert "hush" not in repr(settings)
        return MiningSettings.read(settings).webhook.get_secret_value()

    configure(folder, 'mining.webhook = "hush-1"')
    assert webhook() == "hush-1"
    (folder / ".env").write_text("EDGEKEEPER_MINING__WEBHOOK=hush-2")
    assert webhook() == "hush-2"
    monkeypatch.setenv("EDGEKEEPER_MINING__WEBHOOK", "hush-3")
    assert webhook() == "hush-3"
    for name, value in load_settings().handed_down().items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("EDGEKEEPER_MINING__WEBHOOK", "hush-4")
    assert webhook() == "hush-3"


@pytest.mark.parametrize(
    ("variable", "cause"),
    [
        ("EDGEKEEPER_MINING__HOOK", "mining.hook .* no such setting"),
        ("EDGEKEEPER_MINING_WEBHOOK", "Two underscores"),
        ("EDGEKEEPER_PROB__SHARDS", "prob.shards .* no such setting"),
    ],
)
def test_a_misspelt_setting_is_refused_also_by_a_command_that_needs_no_catalogue(folder, edgekeeper, variable, cause):
    configure(folder, 'mining.webhook = "https://example.com/"')
    edgekeeper.environment[variable] = "1"
    assert re.search(cause, edgekeeper("servers", "list", status=2).stderr)


@pytest.mark.parametrize(
    ("addition", "cause"),
    [
        ('audits=[Audit("core", [Check(("d1", "core", "gone"), "c", "")], list)]', "d1/core/gone, which is not in"),
        ('audits=[Audit("core", [table_check(NOTES, "c", "")] * 2, list)]', "two checks called c"),
        ('audited_daily=["cor"]', "names cor, which is no table's database"),
        ('accounts=Accounts("shops/", keep={"note": "why"})', "`keep` names note"),
        ('prefixes=[Prefix("logs/", format=LogFormat(dict, [], []))]', "Add daily=True"),
        ('settings=[type("Mine", (CatalogueSettings,), {"section": "probe", "__module__": ""})]', "Mine needs a `sec"),
        ('ops_tables=[OpsTable(name="jobs", columns=[Column("id")], key=["id"])]', "already has a table jobs"),
    ],
    ids=range(7),
)
def test_a_mistake_in_an_addition_gets_one_line(folder, addition, cause):
    (folder / "tables.py").write_text(f"{NOTES}CATALOGUE = Catalogue(tables=[NOTES], {addition})")
    with pytest.raises(UsageError, match=cause):
        load_catalogue(Settings(folder=folder, catalogue="tables:CATALOGUE"))


@pytest.mark.parametrize("place", ["project", "site-packages"])
def test_the_cache_key_covers_files_of_the_package_that_are_not_imported_yet(folder, place):
    def version(name, words):
        (package := folder / name / place / name).mkdir(parents=True)
        (package / "words.py").write_text(words)
        (package / "tables.py").write_text(NOTES + "CATALOGUE = Catalogue(tables=[NOTES])")
        sys.path.append(str(package.parent))
        settings = Settings(folder=folder / name / "project", catalogue=f"{name}.tables:CATALOGUE")
        return load_catalogue(settings).table("notes").mapping_version

    first, same, edited = (version(f"shop_{place[0]}{n}", text) for n, text in enumerate(["A = 1", "A = 1", "A = 2"]))
    assert first == same != edited


def test_a_database_that_is_audited_daily_is_left_out_of_the_other_hours(folder):
    with Services(Settings(bucket="bucket")) as services:
        schedule = build_definitions(services).resolve_schedule_def("audit")

    def databases(hour):
        with dg.build_schedule_context(None, datetime(2026, 7, 6, hour, 42, tzinfo=UTC)) as context:
            request = schedule(context)
        keys = [*request.asset_selection, *(check.asset_key for check in request.asset_check_keys)]
        return {key.path[1] for key in keys}

    assert databases(3) - databases(4) == set(VOICEDROP.audited_daily) == {"usage"}
