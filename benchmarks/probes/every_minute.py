"""The real definitions, with the round's schedule ticking every minute so that a benchmark need not wait for five."""

import dagster as dg

import orchestration.definitions


@dg.definitions
def defs():
    real = orchestration.definitions.defs()
    five_minutes = next(schedule for schedule in real.schedules if schedule.name == "probe_round")
    hurried = dg.ScheduleDefinition(
        five_minutes.name,
        cron_schedule="* * * * *",
        job=five_minutes.job,
        execution_fn=lambda context: five_minutes(databases=context.resources.databases),
        required_resource_keys={"databases"},
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )
    return dg.Definitions(
        **{name: getattr(real, name) for name in ("assets", "asset_checks", "jobs", "sensors", "resources")},
        schedules=[hurried],
    )
