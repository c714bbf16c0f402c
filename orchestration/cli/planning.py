"""The queue model, and the fan-out test that goes with it. `plan` imports nothing heavy."""

import math
import re
from dataclasses import asdict
from typing import Annotated, Any

import typer

from assets.fleet.rounds.queue_model import CLOUDFLARE, QueueModel, RoundShape, Timeline, fit, forecast
from orchestration.cli.console import Json, note, print_json, print_table, say
from orchestration.cli.context import open_services
from resources.errors import UsageError

commands = typer.Typer()

_MOST_MESSAGES = 100_000
_MOST_MEASURED = 1000
_SHAPES = ["9x30", "19x5"]


def _finite(seconds: float | None) -> float | None:
    if seconds is not None and math.isnan(seconds):
        raise typer.BadParameter("it must be a number.")
    return seconds


def _seconds(meaning: str, most: float = 86_400) -> Any:
    return typer.Option(min=0, max=most, callback=_finite, help=meaning)


FirstStart = Annotated[float, _seconds("Seconds until the first consumer starts.")]
ScaleUp = Annotated[float, _seconds("Seconds from a finish to one more consumer.")]


@commands.command()
def plan(
    seconds: Annotated[float, _seconds("How long a message takes; with --servers, how long a check takes.")],
    messages: Annotated[int | None, typer.Option(min=1, max=_MOST_MESSAGES, help="Model this many.")] = None,
    measured: Annotated[str | None, typer.Option("--fit", help="Fit the model to starts, like 2,63,77.")] = None,
    servers: Annotated[int | None, typer.Option(min=1, help="Compare round shapes for this many due.")] = None,
    shape: Annotated[list[str] | None, typer.Option(help="MESSAGESxBATCH. Default: 9x30 and 19x5.")] = None,
    concurrency: Annotated[int, typer.Option(min=1, help="With --servers: a consumer's checks at once.")] = 3,
    expiry: Annotated[float, _seconds("With --servers: a message that waits longer is discarded.")] = 240,
    first_start: FirstStart = CLOUDFLARE.first_start,
    scale_up: ScaleUp = CLOUDFLARE.scale_up,
    as_json: Json = False,
) -> None:
    """Predict how Cloudflare Queues would work through a burst of messages."""
    queue, document = QueueModel(first_start, scale_up), {}
    if shape and not servers:
        raise UsageError("--shape needs --servers, the number that are due.")
    if measured is not None:
        starts = _start_times(measured)
        queue, error = fit(starts, seconds)
        document, messages = asdict(queue) | {"error": error}, messages or len(starts)
        if not as_json:
            say(f"Best fit: --first-start {queue.first_start:g} --scale-up {queue.scale_up:g} (RMS error {error:g} s).")
    if servers and not measured and not messages:
        load = {"check_seconds": seconds, "expiry": expiry}
        shapes = [
            forecast(queue, _shape(text), servers=servers, concurrency=concurrency, **load) for text in shape or _SHAPES
        ]
        if as_json:
            print_json({"shapes": [asdict(one) for one in shapes]})
        else:
            headings = ["Messages", "Batch", "Checked", "Left over", "End (s)", "Peak", "Expired"]
            print_table(headings, (list(asdict(one).values()) for one in shapes))
    elif servers or not messages:
        raise UsageError("Give --messages N or --fit STARTS for one burst, or else --servers N to compare shapes.")
    elif as_json:
        print_json(document | asdict(queue.run(messages, seconds)))
    else:
        _print_timelines({"Start (s)": queue.run(messages, seconds)})


@commands.command()
def calibrate(
    shards: Annotated[int, typer.Option(min=1, max=100)] = 9,
    calls: Annotated[int, typer.Option(min=0, max=10_000, help="Each shard's calls for the public key.")] = 3,
    seconds: Annotated[float, _seconds("How long each shard then waits.", most=1800)] = 5,
    first_start: FirstStart = CLOUDFLARE.first_start,
    scale_up: ScaleUp = CLOUDFLARE.scale_up,
    as_json: Json = False,
) -> None:
    """Fan out shards that check no server, and show their starts beside the queue model's."""
    from orchestration.fleet.starting import run_calibration

    with open_services() as services:
        note(f"Starting {shards} shards…")
        run_id, both = run_calibration(
            services, shards=shards, calls=calls, seconds=seconds, first_start=first_start, scale_up=scale_up
        )
    if as_json:
        print_json({"run_id": run_id, **asdict(both)})
    else:
        _print_timelines({"Predicted (s)": both.predicted, "Measured (s)": both.measured})


def _print_timelines(timelines: dict[str, Timeline]) -> None:
    each = timelines.values()
    starts = zip(*(timeline.starts for timeline in each), strict=True)
    rows = [[str(number), *(round(start, 1) for start in row)] for number, row in enumerate(starts, start=1)]
    rows += [["End", *(round(timeline.end, 1) for timeline in each)], ["Peak", *(timeline.peak for timeline in each)]]
    print_table(["Message", *timelines], rows)


def _start_times(text: str) -> list[float]:
    words = re.findall(r"[^\s,;\[\]]+", text)
    if not 3 <= len(words) <= _MOST_MEASURED or not all(re.fullmatch(r"\d{1,6}(\.\d+)?", word) for word in words):
        raise UsageError(f"--fit needs 3 to {_MOST_MEASURED:,} start times in seconds, written like 2,63.5,77.")
    return [float(word) for word in words]


def _shape(text: str) -> RoundShape:
    if not (written := re.fullmatch(r"([1-9]\d{0,4}) ?[x×] ?([1-9]\d{0,5})", text.strip().lower())):
        raise UsageError("--shape is the number of messages and the servers for each, written like 19x5.")
    return RoundShape(int(written[1]), int(written[2]))
