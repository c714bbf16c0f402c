from pathlib import Path

import pytest

from resources.errors import UsageError
from resources.services import Services
from resources.settings import load_settings

JSONC = """\ufeff// The app.
{
  "$schema": "https://example.com/config-schema.json", /* Not a comment in there. */
  "account_id": "acc1",
  "r2_buckets": [{"binding": "FILES", "bucket_name": "files", "jurisdiction": "eu"},],
  "d1_databases": [{"binding": "DB", "database_id": "d-1"}, {"binding": "NEW", "database_id": "<your id>"}],
  "kv_namespaces": [{"binding": "LINKS", "id": "n1", "preview_id": "n0"}, {"binding": "BARE"}],
  "env": {"staging": {"d1_databases": [{"binding": "DB", "database_id": "d-2"}, {"binding": "X", "database_id": "x"}]}},
}
"""
BOUND = 'bucket = "binding:FILES"\ndb.core = "binding:DB"\nkv.links = "binding:LINKS"\n'


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "app").mkdir()
    (tmp_path / "app/wrangler.jsonc").write_text(JSONC, "utf-8")


def load(toml, wrangler="app/wrangler.jsonc"):
    Path("edgekeeper.toml").write_text(f'wrangler = "{wrangler}"\n{toml}' if wrangler else toml)
    return load_settings()


def test_bindings_give_addresses_the_account_and_the_jurisdiction():
    settings = load(BOUND, "app")
    assert (settings.bucket, settings.db, settings.kv) == ("s3://files", {"core": "d1://d-1"}, {"links": "kv://n1"})
    assert settings.r2.endpoint == "https://acc1.eu.r2.cloudflarestorage.com"


def test_an_environment_has_its_own_bindings_and_inherits_the_account(monkeypatch):
    monkeypatch.setenv("EDGEKEEPER_WRANGLER_ENV", "staging")
    settings = load('db.core = "binding:DB"')
    assert (settings.db, settings.cloudflare_account_id) == ({"core": "d1://d-2"}, "acc1")
    Path("wrangler.toml").write_text('[[env.staging.kv_namespaces]]\r\nbinding = "LINKS"\r\nid = "n2"\r\n')
    assert load('kv.links = "binding:LINKS"', "wrangler.toml").kv == {"links": "kv://n2"}


def test_under_wrangler_dev_no_binding_reaches_cloudflare():
    settings = load(f'wrangler_dev = "http://127.0.0.1:8787/"\n{BOUND}kv.bare = "binding:BARE"')
    addresses = [settings.r2.endpoint, *settings.db.values(), *settings.kv.values()]
    assert all(address.startswith("http://127.0.0.1:8787/cdn-cgi/local/") for address in addresses)
    assert [address.rpartition("/")[2] for address in addresses] == ["s3", "d-1", "n0", "BARE"]


@pytest.mark.parametrize(
    ("toml", "told"),
    [
        ('kv.links = "binding:BARE"', "kv.links: BARE has no valid `id` in wrangler.jsonc"),
        ('db.core = "binding:NEW"', "npx wrangler d1 list"),
        ('db.core = "binding:D1"', "It has DB, NEW"),
        ('db.core = "binding:LINKS"', "LINKS is a KV namespace"),
        ('db.core = "binding:X"', 'set wrangler_env = "staging"'),
        ('wrangler_env = "staging"\nbucket = "binding:FILES"', "inherits no binding"),
        ('wrangler_env = "prod"', "no environment prod. It has staging"),
    ],
)
def test_a_binding_that_gives_no_id_is_refused_with_the_cause(toml, told):
    with pytest.raises(UsageError, match=told):
        load(toml)


def test_a_file_that_is_not_named_absent_or_broken_is_refused():
    Path("wrangler.json").write_text('{\n"name": }')
    for wrangler, told in {None: "needs the app's wrangler file", "no.toml": "no wrangler file", ".": "line 2"}.items():
        with pytest.raises(UsageError, match=told):
            load(BOUND, wrangler)


def test_a_message_blames_whichever_made_the_setting(monkeypatch):
    with Services(load('bucket = "gone"', None)) as services:
        with pytest.raises(UsageError, match=r"Check `bucket` in edgekeeper\.toml"):
            services.bucket.listing("")
        monkeypatch.setenv("EDGEKEEPER_BUCKET", "gone")
        with pytest.raises(UsageError, match="Check EDGEKEEPER_BUCKET"):
            services.bucket.listing("")
