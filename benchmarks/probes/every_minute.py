"""The real definitions, with the round's schedule ticking every minute so that a benchmark need not wait for five."""

import dagster as dg

from orchestration import definitions

_real = definitions.defs()
_round = next(schedule for schedule in _real.schedules if schedule.name == "probe_round")
_hurried = dg.ScheduleDefinition(
    _round.name,
    cron_schedule="* * * * *",
    job=_round.job,
    execution_fn=lambda context: _round(databases=context.resources.databases),
    required_resource_keys={"databases"},
    default_status=dg.DefaultScheduleStatus.RUNNING,
)
defs = dg.Definitions(
    **{name: getattr(_real, name) for name in ("assets", "asset_checks", "jobs", "sensors", "resources")},
    schedules=[_hurried],
)
