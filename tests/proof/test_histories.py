"""A few of the histories. `python -m benchmarks.histories` plays ten thousand."""

from collections import Counter
from contextlib import closing

import pytest

from tests.proof.history import play
from tests.proof.world import World


@pytest.mark.parametrize("first", range(0, 120, 40))
def test_no_history_loses_a_write_revives_an_account_or_ends_out_of_parity(tmp_path, first):
    with closing(World(tmp_path)) as world:
        tally = sum((play(world, seed) for seed in range(first, first + 40)), Counter())

    met = ["requests inside a run", "kills", "runs with lost replies", "rows changed by undo", "accounts deleted"]
    assert min(tally[name] for name in met) >= 3, tally
