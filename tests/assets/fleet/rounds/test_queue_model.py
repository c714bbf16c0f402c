import subprocess
import sys

import pytest

from assets.fleet.rounds.queue_model import CLOUDFLARE, QueueModel, RoundShape, fit, forecast


def test_nine_long_messages(edgekeeper):
    planned = edgekeeper.json("plan", "--messages", 9, "--seconds", 60.3)
    assert [round(start) for start in planned["starts"]] == [2, 62, 74, 123, 135, 135, 147, 183, 195]
    assert (round(planned["end"]), planned["peak"]) == (255, 5)


def test_forty_short_messages():
    timeline = CLOUDFLARE.run(40, 20.3)
    assert (timeline.starts[-1], timeline.end, timeline.peak) == (127.5, 147.8, 19)


@pytest.mark.parametrize("queue", [CLOUDFLARE, QueueModel(0.5, 3.3), QueueModel(7, 45)])
def test_a_fit_finds_the_queue_that_made_the_starts(queue):
    assert fit(queue.run(25, 20.3).starts[::-1], 20.3) == (queue, 0)


def test_a_fit_to_cloudflares_measured_starts():
    queue, error = fit([2, 63, 77, 123, 137, 137, 147, 183, 197], 60.3)
    assert (round(queue.first_start), round(queue.scale_up), error < 1) == (3, 13, True)


def test_many_small_messages_end_sooner_and_late_ones_expire():
    def predict(shape, **changes):
        return forecast(
            CLOUDFLARE, shape, **{"servers": 90, "check_seconds": 6, "concurrency": 3, "expiry": 240} | changes
        )

    assert (predict(RoundShape(9, 30)).end, predict(RoundShape(19, 5)).end) == (134, 74)
    late = predict(RoundShape(9, 30), servers=270, expiry=100)  # Three start in time: at 2, 62 and 74.
    assert (late.checked, late.left_over, late.expired) == (90, 180, 6)


@pytest.mark.parametrize("options", ["--seconds nan --messages 3", "--seconds 5", "--seconds 5 --servers 9 --shape 19"])
def test_plan_refuses_what_it_cannot_model(edgekeeper, options):
    assert len(edgekeeper("plan", *options.split(), status=2).stderr.splitlines()) == 1


def test_plan_does_not_import_dagster():
    command = [sys.executable, "-X", "importtime", "-m", "orchestration", "plan", "--messages", "3", "--seconds", "1"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"dagster", "pandas", "sqlalchemy"}
