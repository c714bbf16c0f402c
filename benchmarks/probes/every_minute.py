"""The real server, with the round's schedule ticking every minute so that a benchmark need not wait for five."""

import sys

import dagster as dg

from orchestration import definitions
from orchestration.web.server import serve
from resources.settings import UiSettings, load_settings


@dg.definitions
def defs():
    real = definitions.defs()
    round_ = next(schedule for schedule in real.schedules if schedule.name == "probe_round")
    hurried = dg.ScheduleDefinition(
        round_.name,
        cron_schedule="* * * * *",
        job=round_.job,
        execution_fn=lambda context: round_(databases=context.resources.databases),
        required_resource_keys={"databases"},
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )
    parts = {name: getattr(real, name) for name in ("assets", "asset_checks", "jobs", "sensors", "resources")}
    return dg.Definitions(**parts, schedules=[hurried])


if __name__ == "__main__":
    settings = load_settings().model_copy(update={"ui": UiSettings(port=int(sys.argv[1]))})
    serve(settings, lambda address: print("Ready", flush=True), print, __spec__.name)
