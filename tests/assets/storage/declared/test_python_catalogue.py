import json
import os
import subprocess
import sys

import pytest

from assets.storage.load import load_catalogue
from orchestration.instance import child_environment
from resources.errors import UsageError
from resources.settings import Settings

TABLES = """
from assets.storage.catalogue import Catalogue, Column, Kind, Source, Table
from .words import shout

CATALOGUE = Catalogue(tables=[Table(
    name="notes", kind=Kind.DERIVED, columns=[Column("id"), Column("text")], key=["id"],
    sources=[Source.template("notes/{id}")], derive=lambda unit: [{**unit.parts, "text": shout(unit.json())}],
)])
"""


@pytest.fixture(autouse=True)
def _own_import_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


def project(folder, package="jobs", tables=TABLES, words="shout = str.upper"):
    for own in ("assets", "jobs", package):
        (folder / own).mkdir(exist_ok=True, parents=True)
        (folder / own / "__init__.py").write_text("")
    (folder / package / "tables.py").write_text(tables)
    (folder / package / "words.py").write_text(words)
    return Settings(folder=folder, home=folder / "home", bucket="bucket", catalogue=f"{package}.tables:CATALOGUE")


@pytest.mark.parametrize("package", ["jobs", "assets", "json", "myapp"])
def test_the_folders_module_is_found_whatever_its_package_is_called(tmp_path, package):
    assert load_catalogue(project(tmp_path, package)).table("notes").names == ("id", "text")


def test_an_installed_catalogue_is_not_shadowed_by_the_folder(tmp_path):
    settings = project(tmp_path).model_copy(update={"catalogue": "assets.storage.voicedrop.catalogue:VOICEDROP"})
    assert load_catalogue(settings).table("articles").kind == "derived"


def test_an_edit_to_an_imported_file_changes_the_version(tmp_path):
    projects = [project(tmp_path / case, words=f"shout = str.{case}") for case in ("upper", "lower")]
    assert len({load_catalogue(settings).table("notes").mapping_version for settings in projects}) == 2


def test_a_child_process_in_that_folder_loads_the_same_assets(tmp_path):
    script = "from orchestration.definitions import defs; import json; defs = defs()\n"
    script += "print(json.dumps([spec.key.to_user_string() for spec in defs.resolve_all_asset_specs()]))"
    environment = os.environ | child_environment(project(tmp_path))
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert {"r2/notes", "d1/core/notes"} <= set(json.loads(done.stdout or "[]")), done.stderr


@pytest.mark.parametrize(
    ("reference", "tables", "fix"),
    [
        ("jobs/tables.py", TABLES, '"module:attribute"'),
        ("jobs.tabels:CATALOGUE", TABLES, "there is no jobs/tabels.py in"),
        ("jobs.tables:TABLES", TABLES, r"Add TABLES = Catalogue\("),
        (None, "import not_installed", "tables.py, line 1: ModuleNotFoundError"),
        (None, "x = (", "SyntaxError.*line 1"),
        (None, TABLES.replace('key=["id"]', 'key=["nr"]'), "tables.py, line 5: Table notes has no column nr"),
        (None, TABLES.replace('"notes"', '"my notes"'), "letters, digits"),
        (None, TABLES.replace("notes/", "other/"), "r2/other"),
    ],
    ids=range(8),
)
def test_a_mistake_gets_one_line(tmp_path, reference, tables, fix):
    settings = project(tmp_path, tables=tables)
    with pytest.raises(UsageError, match=f"^catalogue = .*{fix}"):
        load_catalogue(settings.model_copy(update={"catalogue": reference or settings.catalogue}))
