"""Personal data and credentials are planted wherever they can be, and every job is run over them."""

import json
import logging
import sys
from contextlib import closing

import dagster as dg
import pytest

from assets.storage.access.app import App
from orchestration.builder import build_definitions
from orchestration.cli.app import main
from orchestration.launch import open_instance, run_job
from resources.clock import DAY, HOUR, to_iso, wall_clock
from resources.errors import EdgekeeperError
from resources.settings import load_settings
from tests.support.migration import ADA, Migration, article, prompt
from tests.support.seams import ManualClock
from tests.support.servers import http_server

EMAIL, IPV4, IPV6 = "planted.person@example.com", "203.0.113.77", "2001:db8::7a77"
TOKEN, APPLE_ID, WECHAT_ID = "plantedpushtoken", "000777.plantedapple.0777", "plantedwechat"
TEXT, CREDENTIAL = "planteddiary", "plantedcredential"
SIGNED_IN = f"users/{APPLE_ID}/"
ALL_OF_IT = " ".join([EMAIL, IPV4, IPV6, TOKEN, APPLE_ID, WECHAT_ID, TEXT])
TELLTALES = [b"planted", IPV4.encode(), IPV6.encode()]

SERVER = "http://127.0.0.1:9/mcp"  # The address guard refuses it, so no connection is made.
SERVER_CONFIGS = {"add_servers": {"urls": [SERVER]}, "import_servers": {"text": SERVER}}
SERVER_CONFIGS |= {
    f"{verb}_server": {"url": SERVER}
    for verb in ("check", "review", "approve", "claim", "unclaim", "pause", "resume", "remove")
}
OTHER_CONFIGS = {job: {"target": SERVER} for job in ("opt_out", "opt_in")}
OTHER_CONFIGS |= {"diff": {"table": "identities", "expected": True}, "revoke_key": {"key_id": "0"}}
OTHER_CONFIGS |= dict.fromkeys(["write_back", "publish", "doctor", "backup", "create_tables", "take_over"])
OTHER_CONFIGS |= dict.fromkeys(["show_keys", "rotate_key"])
OTHER_CONFIGS |= {"follow": {"seconds": 0}}


def plant(migration):
    """As good data, as objects that cannot be mapped, as conflicts, as drift and as broken invariants."""
    app, put, now = App(migration.services), migration.put, migration.clock()
    for scope in (ADA, SIGNED_IN):
        app.recordings.save(scope, f"VoiceDrop-{EMAIL}.m4a", b"audio")
        app.articles.save(scope, IPV4, article(TEXT, ALL_OF_IT))
        app.accounts.sign_in(scope, "wechat_openid", WECHAT_ID + scope[6], email=EMAIL, name=TEXT)
        app.accounts.save_push_token(scope, TOKEN)
        app.referrals.record_visit(IPV4 if scope == ADA else IPV6, scope)
        app.referrals.invite_code(scope, TEXT)
        app.prompts.count_import(app.prompts.share(scope, "p_1", TEXT, ALL_OF_IT))
        app.community.publish(scope, IPV4, f"post{scope[6]}", TEXT)
        app.community.report("posta", scope, ALL_OF_IT)
        put(f"{scope}articles/{EMAIL}.json", ALL_OF_IT)
        put(f"{scope}articles/{IPV6}.json", "null")
        put(f"{scope}WECHAT.json", {"secret": CREDENTIAL})
        migration.insert("articles", user_sub=scope, stem=f"stale {EMAIL}", entry=ALL_OF_IT)
    for key in (f"links/apple-{APPLE_ID}2.json", f"refhits/{IPV6}/{now}", f"refhits/{IPV4}/soon", "invites/0A1B2C"):
        put(key, ALL_OF_IT)
    for key in ("shares/1234", "community/broken.json", "community/reports/broken.json", f"debug/{EMAIL}", IPV4):
        put(key, json.dumps(ALL_OF_IT))
    put("shares/5678", prompt(SIGNED_IN, importCount=ALL_OF_IT))
    put(f"links/apple-{APPLE_ID}.json", {"scope": SIGNED_IN, "linkedAt": 1})
    migration.insert("identities", provider="apple", external_id=APPLE_ID, user_sub=ADA, linked_at=2)
    migration.insert("identities", provider="apple", external_id=f"{APPLE_ID}3", user_sub=SIGNED_IN, linked_at=2)
    migration.insert("refhits", fingerprint=IPV4, ts=1, owner=SIGNED_IN)
    day = to_iso(wall_clock() - DAY)[:10]
    put(f"llmlogs/{day}/1.json", {"user_scope": SIGNED_IN, "model": EMAIL, "source": IPV4, "error": ALL_OF_IT})
    put(f"llmlogs/{day}/2.json", ALL_OF_IT)
    put(f"minelogs/{day}/1-{EMAIL}.json", {"audioKey": f"{SIGNED_IN}x.m4a", "result": TEXT, "error": ALL_OF_IT})
    for user in (SIGNED_IN, EMAIL, WECHAT_ID):
        migration.sql(f"INSERT INTO account VALUES ('{user}', 5, 9, 9, 1, 1)", "usage")
        migration.sql(f"INSERT INTO ledger VALUES (NULL, '{user}', 1, '{TEXT}', -1, '{TEXT}', '{TEXT}', 1)", "usage")
        migration.sql(f"INSERT INTO engagement VALUES ('{EMAIL}', '{user}', '{TEXT}', 1)", "reco")


@pytest.fixture
def receiver():
    """Stands for the alert destination and the mining webhook, which it refuses with an echo."""
    alerts = []

    def respond(method, path, headers, body):
        if path.startswith("/alerts"):
            alerts.append(body)
        return (200, {}, b"") if path.startswith("/alerts") else (500, {}, body)

    with http_server(respond) as url:
        yield url, alerts


def test_nothing_personal_reaches_dagsters_records_the_logs_or_the_output(
    tmp_path, monkeypatch, receiver, capfd, caplog
):
    url, alerts = receiver
    (tmp_path / "bucket").mkdir()
    monkeypatch.chdir(tmp_path)
    for name, value in {
        "BUCKET": "bucket",
        "MINING__WEBHOOK": f"{url}/mine?key={CREDENTIAL}",
        "ALERTS__URLS": f"{url.replace('http', 'json')}/alerts",
        "ALERTS__HEARTBEAT": f"{url}/alerts/{CREDENTIAL}",
        "R2__SECRET_ACCESS_KEY": CREDENTIAL,
    }.items():
        monkeypatch.setenv(f"EDGEKEEPER_{name}", value)
    monkeypatch.setenv("CLOUDFLARE_API_TOKEN", CREDENTIAL)
    caplog.set_level(logging.INFO)
    output = []

    def edgekeeper(*arguments):
        monkeypatch.setattr(sys, "argv", ["edgekeeper", *arguments])
        with pytest.raises(SystemExit) as ending:
            main()
        output.extend(captured := capfd.readouterr())
        assert ending.value.code in (None, 0, 1), captured.err
        return captured.out

    with closing(Migration(load_settings(), ManualClock(wall_clock() - 2 * HOUR))) as migration:
        plant(migration)
        services = migration.services
        edgekeeper("check")
        for table in migration.catalogue.tables:
            edgekeeper("diff", table.name)
        edgekeeper("backfill", "--dry-run")
        edgekeeper("backfill")
        run_id = json.loads(edgekeeper("reconcile", "--table", "articles", "--json"))["run_id"]
        migration.insert("articles", user_sub=SIGNED_IN, stem=f"stale {EMAIL}")
        assert "changed since" in edgekeeper("undo", run_id)
        edgekeeper("gate", "identities")
        edgekeeper("settle", "identities", "all", "--keep-d1")
        migration.set_phase("cut-over", "identities")
        assert "only in D1" in edgekeeper("phase", "set", "identities", "r2-only")
        edgekeeper("status")
        for job in ("log_summary", "housekeeping", "probe_round", "probe_report", "registry_sync"):
            run_job(services, job)
        run_job(services, "calibrate", run_config={"ops": {"predict": {"config": {"shards": 1, "seconds": 0}}}})
        definitions = build_definitions(services)
        for job, config in (SERVER_CONFIGS | OTHER_CONFIGS).items():
            op = definitions.resolve_job_def(job).graph.node_defs[0].name
            run_job(services, job, run_config={"ops": {op: {"config": config}}} if config else {}, may_fail=True)
        with open_instance(services.settings) as instance:
            output += map(str, _ticks(definitions, instance))
            assert "Erased" in edgekeeper("erase", SIGNED_IN, "--yes")
            jobs_run = {run.job_name for run in instance.get_runs()}

    assert jobs_run == {job.name for job in definitions.jobs}
    home = tmp_path / ".edgekeeper"
    files = [file for folder in ("dagster", "reports") for file in (home / folder).rglob("*") if file.is_file()]
    places = {str(file.relative_to(home)): file.read_bytes() for file in files}
    assert any(f"{ADA}articles/***".encode() in content for content in places.values())  # So the search can see.
    assert alerts
    places |= {"alerts": b"".join(alerts), "logs": caplog.text.encode()}
    places["output"] = "".join([*output, *capfd.readouterr()]).encode()
    leaks = {
        place: content[max(start - 80, 0) : start + 40]
        for place, content in places.items()
        for telltale in TELLTALES
        if (start := content.find(telltale)) >= 0
    }
    assert leaks == {}


def _ticks(definitions, instance):
    """What Dagster would store of each sensor's tick."""
    for sensor in definitions.sensors:
        try:
            yield sensor.evaluate_tick(
                dg.build_sensor_context(instance, definitions=definitions, resources=definitions.resources)
            )
        except EdgekeeperError as error:
            yield error
