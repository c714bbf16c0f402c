"""What needs a person now, with the next step, and both halves at a glance."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import dagster as dg
from starlette.requests import Request
from starlette.responses import Response

from assets.fleet.health.concerns import ConcernKind, concerns_of
from assets.fleet.health.search import count_servers
from assets.fleet.health.watched import WATCHED_CHECK, watched_servers
from assets.fleet.site.masking import masked, url_secrets
from assets.operations.alerts import HealthStatus
from assets.storage.catalogue import Phase
from assets.storage.definitions.checks import checks_of
from assets.storage.erasure.tombstone import unfinished_erasures
from orchestration.operations.health import check_statuses, job_statuses, tick_statuses
from orchestration.web.pages.context import PageContext, link
from orchestration.web.pages.launching import ACTION_TAG
from orchestration.web.pages.outcome import run_state
from orchestration.web.pages.servers import server_link
from orchestration.web.pages.table_status import TableStatus, table_statuses
from orchestration.web.pages.tables import EVERY_TABLE
from orchestration.web.pages.todo import Todo, by_urgency
from resources.clock import MINUTE
from resources.errors import EdgekeeperError

_TODOS_SHOWN, _RUNS_SHOWN, _ALIKE_SHOWN = 30, 4, 3
_FAILURES_LOOKED_AT = 100
_AUTOMATIC = {"dagster/schedule_name", "dagster/sensor_name"}


def overview(context: PageContext, request: Request) -> Response:
    services = context.services
    statuses = table_statuses(services, context.catalogue.tables) if services.settings.has_storage else []
    todos = by_urgency([*_of_tables(context, statuses), *_of_servers(context), *_of_dagster(context, statuses)])
    return context.render(
        request,
        "overview.html",
        todos=todos[:_TODOS_SHOWN],
        todo_count=len(todos),
        statuses=statuses,
        counts=count_servers(services),
        runs=context.instance.get_run_records(limit=_RUNS_SHOWN),
        title_tag=ACTION_TAG,
        run_state=run_state,
        phases=list(Phase),
    )


def _of_tables(context: PageContext, statuses: Sequence[TableStatus]) -> Iterator[Todo]:
    alike = defaultdict(list)
    for todo in (todo for status in statuses for todo in status.todos()):
        alike[todo.text].append(todo)
    for todos in alike.values():
        first, subject = todos[0], f"{len(todos)} tables"
        if len(todos) <= _ALIKE_SHOWN:
            yield from todos
        elif first.href == link("tables", first.subject, "repair"):
            yield first._replace(subject=subject, href=link("tables", EVERY_TABLE, "repair"))
        else:
            yield first._replace(subject=subject, step="Open the migration", href=link("tables"))
    for erasure in unfinished_erasures(context.services.ops) if statuses else ():
        text = f"It began at {erasure.started_at}, and is unfinished. Its reference is `{erasure.reference}`"
        yield Todo("bad", "An erasure", text, "Finish it", "/locations/edgekeeper/jobs/erase/playground")


def _of_servers(context: PageContext) -> Iterator[Todo]:
    now = context.services.now()
    for server in watched_servers(context.services):
        if concerns := concerns_of(server, now):
            kind, secrets = concerns[0].kind, url_secrets(server.url)
            subject, text = masked(server.url, secrets), masked(" ".join(each.text for each in concerns[:3]), secrets)
            if kind in (ConcernKind.DRIFTED, ConcernKind.HYGIENE):
                yield Todo("warn", subject, text, "Review its tools", server_link(server, "approve"))
            else:
                yield Todo("bad" if kind is ConcernKind.DOWN else "warn", subject, text, "Open", server_link(server))


def _of_dagster(context: PageContext, statuses: Sequence[TableStatus]) -> Iterator[Todo]:
    instance = context.instance
    has_had_time = context.services.now() - context.started_at > MINUTE  # The daemon starts with the web server.
    if has_had_time and not instance.get_daemon_statuses(["SCHEDULER"])["SCHEDULER"].healthy:
        yield Todo("bad", "The daemon", "It is not running, so nothing is scheduled", "See why", "/deployment/daemons")
    # Whoever launches a run sees it fail, and a refusal is no fault.
    failed = instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.FAILURE]), limit=_FAILURES_LOOKED_AT)
    jobs = sorted({run.job_name for run in failed if _AUTOMATIC & run.tags.keys()})
    found: list[HealthStatus] = [*job_statuses(instance, jobs, ""), *tick_statuses(instance, "")]
    told = {check.key for status in statuses for check in checks_of(status.table)} | {WATCHED_CHECK.key}
    try:
        found += check_statuses(instance, [key for key in context.launcher.check_keys if key not in told], "")
    except EdgekeeperError as error:
        yield Todo("bad", "Dagster", str(error), "See why", "/deployment/locations")
    for status in found:
        if status.level != "success":
            subject, cause = status.subject[0].upper() + status.subject[1:], status.cause or "It failed"
            yield Todo("warn" if status.level == "warning" else "bad", subject, cause, "Open in Dagster", status.link)
