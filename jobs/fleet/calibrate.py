"""A fan-out test of the round's executor. It claims nothing, checks no server and signs nothing."""

import asyncio
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import dagster as dg
from pydantic import Field

from assets.fleet.attestation.attester import Attester
from assets.fleet.rounds.queue_model import CLOUDFLARE, QueueModel, Timeline
from assets.steps import records_errors
from jobs.fleet.round import fail_if_any_did
from resources.clock import SECOND, Clock
from resources.errors import EdgekeeperError
from resources.services import Signing


class CalibrationConfig(dg.Config):
    shards: int = Field(9, ge=1, le=100)
    calls: int = Field(3, ge=0, le=10_000, description="How often each shard asks the signer for its public key.")
    seconds: float = Field(5, ge=0, le=1800, description="How long each shard waits after that.")
    first_start: float = Field(
        CLOUDFLARE.first_start, ge=0, description="The model's seconds until the first consumer."
    )
    scale_up: float = Field(CLOUDFLARE.scale_up, ge=0, description="The model's seconds from a finish to one more.")


@dg.op(
    out={"prediction": dg.Out(dict), "orders": dg.DynamicOut(dict)},
    description="Record what the queue model predicts, before any shard starts.",
)
@records_errors
def predict(
    config: CalibrationConfig, clock: dg.ResourceParam[Clock]
) -> Iterator[dg.Output[dict[str, Any]] | dg.DynamicOutput[dict[str, Any]]]:
    prediction = asdict(QueueModel(config.first_start, config.scale_up).run(config.shards, config.seconds))
    yield dg.Output(prediction, "prediction", metadata=prediction)
    order = {"sent_at": clock(), "calls": config.calls, "seconds": config.seconds}
    for shard in range(config.shards):
        yield dg.DynamicOutput(order, str(shard), "orders")


@dg.op(description="Ask the signer for its public key a number of times, then wait.")
@records_errors
def idle_shard(
    order: dict[str, Any], signer: dg.ResourceParam[Signing], clock: dg.ResourceParam[Clock]
) -> dict[str, Any]:
    async def work() -> None:
        async with Attester(signer.open()) as attester:
            for _ in range(order["calls"]):
                await attester.keys()
        await asyncio.sleep(order["seconds"])

    started_at, failure = clock(), None
    try:
        asyncio.run(work())
    except EdgekeeperError as error:
        failure = str(error)
    return {"span": [(at - order["sent_at"]) / SECOND for at in (started_at, clock())], "error": failure}


@dg.op(description="Show the prediction beside the measurement.")
@records_errors
def compare(
    context: dg.OpExecutionContext, prediction: dict[str, Any], outcomes: list[dict[str, Any]]
) -> dict[str, Any]:
    fail_if_any_did(outcomes)
    both = {"predicted": prediction, "measured": asdict(Timeline.of([outcome["span"] for outcome in outcomes]))}
    context.add_output_metadata(both)
    return both


@dg.graph(description="Fan out shards that only call the signer and wait, and compare their starts with the model's.")
def calibrate() -> None:
    prediction, orders = predict()
    compare(prediction, orders.map(idle_shard).collect())
