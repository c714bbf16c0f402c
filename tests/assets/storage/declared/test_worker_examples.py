"""Each example runs as its README says: its own Worker and migrations under wrangler, and its own settings."""

import json
import shutil
import subprocess
from contextlib import contextmanager

import httpx
import pytest

from assets.storage.actions.sync import Mode, SyncRequest, sync
from assets.storage.load import load_catalogue
from resources.clock import DAY, wall_clock
from resources.services import Services
from resources.settings import load_settings
from tests.support.servers import CHECKOUT, run_wrangler, wrangler_dev

pytestmark = pytest.mark.real


@contextmanager
def example(name, edgekeeper, monkeypatch):
    folder = edgekeeper.folder
    shutil.copytree(CHECKOUT / "examples" / name, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*"))
    run_wrangler(folder, "d1", "migrations", "apply", "DB", "--local")
    with wrangler_dev(folder) as engine:
        subprocess.run(["sh", "fill.sh"], cwd=folder, env=edgekeeper.environment | {"APP": engine.url}, check=True)
        # Local writes show at once, so there is nothing to wait for.
        variables = {"WRANGLER_DEV": engine.url, "STORAGE__PENDING_SECONDS": "0", "STORAGE__KV_SETTLING_SECONDS": "0"}
        for variable, value in variables.items():
            monkeypatch.setenv(f"EDGEKEEPER_{variable}", value)
            edgekeeper.environment[f"EDGEKEEPER_{variable}"] = value
        monkeypatch.chdir(folder)
        with Services(load_settings()) as services, httpx.Client(base_url=engine.url, trust_env=False) as app:
            edgekeeper("phase", "set", "all", "r2-only")
            yield services, app


def rows(services, sql):
    return services.database("core").execute(sql).rows


def reconcile(services):
    catalogue = load_catalogue(services.settings)
    sync(services, catalogue, SyncRequest(mode=Mode.RECONCILE, tables=catalogue.tables))


def cut_over(edgekeeper):
    edgekeeper("phase", "set", "all", "dual-write")
    edgekeeper("phase", "set", "all", "cut-over", "--force")
    assert {table["phase"] for table in edgekeeper.json("status")["tables"].values()} == {"cut-over"}


def test_the_link_shortener_moves_from_kv(edgekeeper, monkeypatch):
    tagged = "SELECT slug, name FROM link_tags JOIN tags ON id = tag_id ORDER BY 1, 2"
    with example("link-shortener", edgekeeper, monkeypatch) as (services, app):
        assert edgekeeper.json("backfill")["failed_checks"] == []
        assert rows(services, "SELECT slug, title, user, expires_at > datetime('now') FROM links ORDER BY 1") == [
            ("ferry", "Ferry times", "u1", None),
            ("sale", "Today only", "u1", 1),
            ("tides", "Untitled", "u2", None),
        ]
        assert rows(services, tagged) == [("ferry", "sea"), ("ferry", "travel"), ("sale", "offers"), ("tides", "sea")]

        app.put("/ferry", json={"url": "https://example.com/new", "user": "u3", "tags": ["boats"]}).raise_for_status()
        with Services(services.settings, clock=lambda: wall_clock() + 2 * DAY) as later:
            reconcile(later)
        assert rows(services, "SELECT slug, user FROM links ORDER BY 1") == [("ferry", "u3"), ("tides", "u2")]
        assert rows(services, tagged) == [("ferry", "boats"), ("tides", "sea")]
        assert rows(services, "SELECT name FROM tags ORDER BY 1") == [("boats",), ("sea",)]

        services.store("links").delete(["link:sale"])  # As KV would have by then.
        assert edgekeeper.json("erase", "u3", "--yes")["erased"]
        assert [listed.key for listed in services.store("links").listing("")] == ["link:tides"]
        assert (rows(services, tagged), rows(services, "SELECT name FROM tags")) == ([("tides", "sea")], [("sea",)])
        cut_over(edgekeeper)


def test_the_file_host_moves_from_metadata_and_its_index(edgekeeper, monkeypatch):
    used = "SELECT handle, bytes_used FROM users ORDER BY 1"
    found = (
        "SELECT path FROM caption_search JOIN captions ON captions.id = caption_search.rowid "
        "JOIN files ON files.id = file_id WHERE caption_search MATCH 'ferries' ORDER BY 1"
    )
    with example("file-host", edgekeeper, monkeypatch) as (services, app):
        index = json.loads(services.bucket.get("index.json").body)
        index["captions"] |= {f"old/{number}.txt": {"text": None, "by": "u0"} for number in range(20_000)}
        services.bucket.put("index.json", json.dumps(index).encode())
        assert edgekeeper.json("backfill")["failed_checks"] == []
        assert rows(services, used) == [("u1", 23), ("u2", 20)]
        assert rows(services, "SELECT path FROM files WHERE is_image") == [("harbour/dawn.svg",)]
        assert rows(services, found) == [("harbour/dawn.svg",), ("résumé.txt",)]

        # The same bytes with other metadata.
        asked, headers = {"user": "u2", "caption": "No ferries today"}, {"Content-Type": "text/plain"}
        app.put("/harbour/notes.txt", params=asked, headers=headers, content="High tide at six.").raise_for_status()
        reconcile(services)
        assert rows(services, used) == [("u1", 6), ("u2", 37)]
        assert len(rows(services, found)) == 3

        assert edgekeeper.json("erase", "u2", "--yes")["erased"]
        assert (rows(services, used), rows(services, found)) == ([("u1", 6)], [("harbour/dawn.svg",)])
        assert {listed.key for listed in services.bucket.listing("")} == {"files/harbour/dawn.svg", "index.json"}
        assert b"u2" not in services.bucket.get("index.json").body
        cut_over(edgekeeper)
