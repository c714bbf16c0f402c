"""A few of the histories. `python -m benchmarks.histories` plays many more."""

from collections import Counter
from contextlib import closing

from tests.proof.built_in_history import BuiltInHistory
from tests.proof.declared_history import MISTAKES, DeclaredHistory
from tests.proof.history import FAULTS, play
from tests.proof.kv_history import KvHistory
from tests.proof.switching_history import SwitchingHistory

DISTURBANCES = ["requests inside a run", "kills", *(f"runs with {fault}" for fault in FAULTS if fault)]


def never_met(kind, folder, count, events):
    with closing(kind.open_world(folder)) as world:
        tally = sum((play(kind, world, seed) for seed in range(count)), Counter())
    return [name for name in [*DISTURBANCES, "conflicts", *events] if not tally[name]]


def test_the_built_in_app_loses_no_write_revives_no_account_and_ends_in_parity(tmp_path):
    events = ["rows changed by undo", "accounts deleted", "ended in cut-over"]

    assert never_met(BuiltInHistory, tmp_path, 40, events) == []


def test_a_declared_app_loses_and_revives_nothing_whatever_the_operator_gets_wrong(tmp_path):
    events = [
        *(f"steps: {mistake}" for mistake in MISTAKES),
        "requests that wrote one side of two",
        "rows changed by undo",
        "batches of events",
        "gates open",
        "gates closed",
        "dual-write to cut-over",
        "r2-only to cut-over by force",
        "refusals of a home",
        "take-over runs",
        "stops by the brake",
        "whole undos",
        "comments restored",
        "settled for d1",
        "settled for r2",
        "rows stranded",
        "goings back from cut-over",
    ]

    assert never_met(DeclaredHistory, tmp_path, 40, events) == []


def test_stale_reads_of_kv_overwrite_delete_and_revive_nothing(tmp_path):
    events = ["stale reads", "differences held back", "rows repaired in dual-write", "rows repaired in r2-only"]

    assert never_met(KvHistory, tmp_path, 25, events) == []


def test_switching_loses_no_acknowledged_write_and_revives_no_deleted_record(tmp_path):
    events = ["rows changed by write-back", "rows changed by reconcile", "batches of events", "settled for r2"]

    assert never_met(SwitchingHistory, tmp_path, 20, events) == []
