"""`python -m benchmarks.probes.month` plays all thirty days, with a round every five minutes."""

from benchmarks.probes.month import play
from resources.clock import MINUTE


def test_each_outage_is_told_once_through_kills_and_restarts(tmp_path):
    month, _ = play(tmp_path, days=3, step=60 * MINUTE, kill_chance=0.03)
    assert month.faults == []
    assert min(month.kills, sum(map(len, month.outages.values()))) >= 4
