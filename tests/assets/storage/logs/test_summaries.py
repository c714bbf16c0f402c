import json
from datetime import UTC, datetime

import dagster as dg
import pytest

from assets.storage.catalogue import LogFormat, Prefix
from assets.storage.logs.summaries import expire_logs, log_prefixes, summarise
from assets.storage.voicedrop.catalogue import VOICEDROP
from jobs.storage.sync import range_tags
from orchestration.builder import build_definitions
from resources.clock import from_iso
from resources.errors import StoreError

LLM, MINE = log_prefixes(VOICEDROP)
DAY_1, DAY_2, DAY_3 = "2026-07-01", "2026-07-02", "2026-07-03"
PRIVATE = "ada@example.com said something private"


def call(source="mine", model="model-a", tokens=(9, 4), latency=100, **more):
    usage = dict(zip(("input_tokens", "output_tokens"), tokens, strict=True))
    texts = {"request": {"text": PRIVATE}, "response": {"usage": usage, "text": PRIVATE}}
    return {"source": source, "model": model, "ok": True, "status": 200, "latency_ms": latency, **texts, **more}


def put(migration, prefix, day, *bodies):
    for number, body in enumerate(bodies):
        migration.put(f"{prefix.path}{day}/{number}-{PRIVATE[:15]}.json", body, settled=False)


def test_model_calls_are_summed_by_source_and_model(either_migration):
    put(
        either_migration,
        LLM,
        DAY_1,
        call(latency=100),
        b"\xef\xbb\xbf" + json.dumps(call(tokens=("11", 6), latency=300, step="final")).encode(),
        {"source": "mine", "model": "model-a", "ok": False, "status": 529, "error": PRIVATE, "latency_ms": 200},
        {"source": "agent", "model": "@cf/meta/model-b", "http_status": 500},
        {"source": "agent", "kind": "tool_runs", "latency_ms": 9000},
        call(source=PRIVATE, model="203.0.113.9", tokens=([], float("inf")), latency=True),
        b"{half",
        b"null",
    )
    [summary] = summarise(either_migration.services, LLM, [DAY_1]).values()
    assert summary.totals.pop("bytes") == sum(o.size for o in either_migration.bucket.listing("llmlogs/"))
    figures = {"input_tokens": 20, "output_tokens": 10, "median_ms": 200, "p95_ms": 290}
    assert summary.totals == {"objects": 8, "invalid": 2, "calls": 5, "errors": 2, **figures}
    nothing = {"input_tokens": 0, "output_tokens": 0, "median_ms": None, "p95_ms": None}
    assert summary.rows == [
        {"source": "mine", "model": "model-a", "calls": 3, "errors": 1, **figures},
        {"source": "agent", "model": "@cf/meta/model-b", "calls": 1, "errors": 1, **nothing},
        {"source": "other", "model": "other", "calls": 1, "errors": 0, **nothing},
    ]


def test_mining_attempts_are_summed_by_result(migration):
    results = ["mined", "mined", "empty", "error", PRIVATE, ["odd"]]
    put(migration, MINE, DAY_1, *({"result": result, "elapsed_ms": 8000, "stem": PRIVATE} for result in results))
    [summary] = summarise(migration.services, MINE, [DAY_1]).values()
    assert {row["result"]: row["attempts"] for row in summary.rows} == {"mined": 2, "other": 2, "empty": 1, "error": 1}
    assert (summary.totals["errors"], summary.totals["median_ms"]) == (1, 8000)


def test_logs_of_an_unknown_format_are_counted_and_not_read(migration):
    put(migration, other := Prefix("access/", daily=True), DAY_1, b"12345")
    assert summarise(migration.services, other, [DAY_1])[DAY_1].totals == {"objects": 1, "bytes": 5, "invalid": 0}
    assert migration.bucket.fetched == []


def test_a_catalogues_own_format_takes_missing_and_odd_fields(migration):
    own = Prefix("requests/", daily=True, format=LogFormat(dict, groups=["route"], sums=["cost"]))
    put(
        migration, own, DAY_1, {"route": "/", "cost": 1.5, "latency_ms": 4}, {"route": [], "cost": PRIVATE}, {"cost": 2}
    )
    summaries = summarise(migration.services, own, [DAY_1, DAY_2])
    assert summaries[DAY_1].rows == [
        {"route": "other", "cost": 2, "median_ms": None, "p95_ms": None},
        {"route": "/", "cost": 1.5, "median_ms": 4, "p95_ms": 4},
    ]
    assert [summary.totals["cost"] for summary in summaries.values()] == [3.5, 0]


def test_an_unreadable_object_gives_no_summary_and_stops_the_expiry(migration):
    put(migration, LLM, DAY_1, call(), call())
    migration.bucket.broken[migration.bucket.listing("llmlogs/")[0].key] = StoreError("HTTP 503")
    with pytest.raises(StoreError, match=f"^An object under llmlogs/{DAY_1}/ could not be read: HTTP 503"):
        expire_logs(migration.services, LLM, 2)
    assert len(migration.bucket.listing("llmlogs/")) == 2
    assert migration.sql("SELECT * FROM log_summaries", "ops").rows == []


def test_old_days_are_deleted_and_their_summaries_stay(either_migration):
    for day in (DAY_1, DAY_2, DAY_3, "2025-notes"):
        put(either_migration, LLM, day, call(), call())
    either_migration.clock.ms = from_iso("2026-07-04T23:59")
    assert expire_logs(either_migration.services, LLM, 2) == 2
    left = {listed.key.split("/")[1] for listed in either_migration.bucket.listing("llmlogs/")}
    assert left == {DAY_2, DAY_3, "2025-notes"}
    assert summarise(either_migration.services, LLM, [DAY_1])[DAY_1].totals["calls"] == 2


def test_one_run_gives_each_day_its_own_figures_and_the_schedule_fills_gaps(migration, instance):
    put(migration, LLM, DAY_1, call())
    put(migration, LLM, DAY_2, call(), call())
    definitions = build_definitions(migration.services)
    schedule = definitions.resolve_schedule_def("log_summary")

    def scheduled():
        time = datetime(2026, 7, 6, 0, 27, tzinfo=UTC)
        return list(schedule(dg.build_schedule_context(instance, time)).tags.values())

    assert scheduled() == ["2026-06-22", "2026-07-05"]
    job = definitions.resolve_job_def("log_summary")
    result = job.execute_in_process(instance=instance, tags=range_tags("2026-06-22", DAY_3))
    assert scheduled() == ["2026-07-04", "2026-07-05"]
    assert "private" not in repr(instance.all_logs(result.run_id))
    days = {event.partition: event.metadata for event in result.asset_materializations_for_node("summarise_llmlogs")}
    assert [days[day]["calls"] for day in (DAY_1, DAY_2, DAY_3)] == [dg.MetadataValue.int(n) for n in (1, 2, 0)]
    assert "input_tokens 18," in days[DAY_2]["summary"].records[0].data["figures"]
