"""A fan-out test of the round's executor. It claims nothing, checks no server and signs nothing."""

from collections.abc import Iterator
from dataclasses import asdict

import dagster as dg
from pydantic import Field

from assets.fleet.rounds.calibration import (
    Calibration,
    IdleShardPlan,
    IdleShardResult,
    measured_timeline,
    run_idle_shard,
)
from assets.fleet.rounds.queue_model import CLOUDFLARE, QueueModel, Timeline
from assets.steps import records_errors
from resources.clock import Clock
from resources.services import Signing


class CalibrationConfig(dg.Config):
    shards: int = Field(9, ge=1, le=100, description="How many shards start at once.")
    calls: int = Field(3, ge=0, le=10_000, description="How often each shard asks the signer for its public key.")
    seconds: float = Field(5, ge=0, le=1800, description="How long each shard waits after that.")
    first_start: float = Field(
        CLOUDFLARE.first_start, ge=0, description="The model's seconds until the first consumer."
    )
    scale_up: float = Field(CLOUDFLARE.scale_up, ge=0, description="The model's seconds from a finish to one more.")


@dg.op(
    out={"prediction": dg.Out(Timeline), "plans": dg.DynamicOut(IdleShardPlan)},
    description="Record what the queue model predicts, before any shard starts.",
)
@records_errors
def predict(
    config: CalibrationConfig, clock: dg.ResourceParam[Clock]
) -> Iterator[dg.Output[Timeline] | dg.DynamicOutput[IdleShardPlan]]:
    prediction = QueueModel(config.first_start, config.scale_up).run(config.shards, config.seconds)
    yield dg.Output(prediction, "prediction", metadata=asdict(prediction))
    plan = IdleShardPlan(clock(), config.calls, config.seconds)
    for shard in range(config.shards):
        yield dg.DynamicOutput(plan, str(shard), "plans")


@dg.op(description="Ask the signer for its public key a number of times, then wait.")
@records_errors
def idle_shard(
    plan: IdleShardPlan, signer: dg.ResourceParam[Signing], clock: dg.ResourceParam[Clock]
) -> IdleShardResult:
    return run_idle_shard(plan, signer, clock)


@dg.op(description="Show the prediction beside the measurement.")
@records_errors
def compare(context: dg.OpExecutionContext, prediction: Timeline, results: list[IdleShardResult]) -> Calibration:
    calibration = Calibration(prediction, measured_timeline(results))
    context.add_output_metadata(asdict(calibration))
    return calibration


@dg.graph(description="Fan out shards that only call the signer and wait, and compare their starts with the model's.")
def calibrate() -> None:
    prediction, plans = predict()
    compare(prediction, plans.map(idle_shard).collect())
