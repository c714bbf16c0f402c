"""Tries each real call that the settings need. None of them changes the app's data."""

import asyncio
import shutil
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from uuid import uuid4

import httpx
import sqlalchemy as sa

from assets.fleet.attestation.attester import Attester
from assets.fleet.rounds.capacity import fleet_capacity
from assets.storage.actions.cadence import current_pace
from assets.storage.apply.records import require_ownership
from assets.storage.catalogue import Catalogue, Table
from assets.storage.follow.queue_setup import try_queue
from assets.storage.load import load_catalogue
from assets.storage.logs.summaries import log_prefixes
from assets.storage.preflight import is_named, schema_problems
from assets.storage.state.state import read_state
from resources.alerts import Destination, destinations, send_heartbeat
from resources.clock import MINUTE, SECOND, to_iso, wall_clock
from resources.cluster.broker import NO_WORKER, connect, live_workers, queue_name
from resources.errors import EdgekeeperError, StoreError
from resources.feeds.address import bucket_name
from resources.http import client_for
from resources.services import Services
from resources.settings import BUCKET, Settings, setting_name
from resources.signing.key_file import KeyFile
from resources.signing.keys import KeyDocument

Trial = tuple[str, Callable[[], str]]
"""A name, and a call that says what it found or raises what is wrong."""

_LEAST_FREE_BYTES = 1_000_000_000


class DoctorWarning(EdgekeeperError):
    """Worth knowing, but nothing is broken."""


@dataclass(frozen=True)
class Diagnosis:
    name: str
    status: str  # ok, warning or failed
    detail: str


def diagnose(trial: Trial) -> Diagnosis:
    name, call = trial
    try:
        return Diagnosis(name, "ok", call())
    except EdgekeeperError as error:
        return Diagnosis(name, "warning" if isinstance(error, DoctorWarning) else "failed", str(error))
    except OSError as error:
        return Diagnosis(name, "failed", f"{error.strerror or type(error).__name__}: {error.filename or name}.")


def trials(services: Services) -> Iterator[Trial]:
    settings = services.settings
    yield "home", partial(_home, settings)
    catalogue = load_catalogue(settings) if settings.has_storage else None
    if catalogue and (settings.bucket or BUCKET in catalogue.stores):
        yield "bucket", partial(_bucket, services, catalogue)
    if catalogue and catalogue.sources_in(BUCKET) and (settings.follow.queue or bucket_name(settings)):
        yield "queue", partial(try_queue, settings, catalogue)
    for name in dict.fromkeys([*settings.kv, *(catalogue.namespaces if catalogue else ())]):
        yield f"kv {name}", partial(_namespace, services, catalogue, name)
    if catalogue:
        for name in dict.fromkeys(table.database for table in catalogue.schemas):
            yield f"database {name}", partial(_app_database, services, catalogue, name)
    yield "database ops", partial(_ops, services)
    if catalogue and any("://" in settings.kv.get(name, "") for name in catalogue.namespaces):
        yield "kv schedule", partial(_pace, services, catalogue)
    yield "fleet", partial(_fleet, services)
    yield "signer", partial(_signer, settings)
    if settings.registry.url:
        yield "registry", partial(_registry, settings.registry.url)
    for destination in destinations(settings):
        yield f"alerts {destination.number}", partial(_alert, destination)
    if settings.alerts.heartbeat:
        yield "heartbeat", partial(_heartbeat, settings)
    if settings.cluster.redis:
        yield "workers", partial(_workers, settings)


def _home(settings: Settings) -> str:
    home = settings.private_home()
    with tempfile.TemporaryFile(dir=home, buffering=0) as file:
        file.write(b"x")
    free = shutil.disk_usage(home).free
    found = f"{home} is writable, with {free / 1e9:,.1f} GB free."
    if free < _LEAST_FREE_BYTES:
        raise DoctorWarning(f"{found} Make room, or lower keep.runs and run `edgekeeper housekeeping`.")
    return found


def _bucket(services: Services, catalogue: Catalogue) -> str:
    """On a key that cannot exist, a read and a delete need the same permissions as on any other."""
    folder = f"edgekeeper-doctor-{uuid4().hex}/"
    services.bucket.children(folder)
    try:
        services.bucket.get(f"{folder}absent")
    except StoreError as error:
        advice = "Give the token of EDGEKEEPER_R2__ACCESS_KEY_ID the Object Read permission."
        raise StoreError(f"It can be listed but not read ({error}). {advice}") from None
    if not (services.settings.keep.logs and log_prefixes(catalogue)):
        return "It can be listed and read. Deleting, which only `erase` needs, was not tried."
    services.bucket.delete([f"{folder}absent"])
    return "It can be listed and read, and deleted from as keep.logs needs."


def _namespace(services: Services, catalogue: Catalogue | None, name: str) -> str:
    store = services.store(name)
    first = store.any_object("")
    store.get(first.key if first else f"edgekeeper-doctor-{uuid4().hex}")
    if not first:  # `wrangler dev` answers so for a namespace that it does not know.
        raise DoctorWarning(f"It has no key. Check {setting_name(f'kv.{name}')}, unless the app has written none yet.")
    tables = [table for table in catalogue.tables if table.store == name] if catalogue else []
    if not tables:
        raise DoctorWarning(f'It can be listed and read, but no table has store = "{name}".')
    for table in tables:
        if not (table.optional or any(store.any_object(source.start) for source in table.sources)):
            raise DoctorWarning(f"No key begins as the source of {table.name} does. See `edgekeeper survey`.")
    return "It can be listed and read. Deleting, which only `erase` needs, was not tried."


def _pace(services: Services, catalogue: Catalogue) -> str:
    pace = current_pace(services, catalogue)
    if pace and pace.hours > 1:
        raise DoctorWarning(str(pace))
    return f"{pace} That goes by their last comparison."


def _app_database(services: Services, catalogue: Catalogue, name: str) -> str:
    tables = [table for table in catalogue.schemas if table.database == name]
    if not any(isinstance(table, Table) for table in tables) and not is_named(services.settings, name):
        raise DoctorWarning(f"It is not named, so it is not audited. Set EDGEKEEPER_DB__{name.upper()}.")
    problems = schema_problems(services, tables)
    spared = [p.table for p in problems if p.is_absent and isinstance(p.table, Table) and p.table.auxiliary]
    if faults := [problem.message for problem in problems if problem.table not in spared]:
        raise EdgekeeperError(faults[0] + (f" Other tables amiss: {len(faults) - 1}." if faults[1:] else ""))
    found = f"{len(tables) - len(spared)} of {len(tables)} tables exist as declared."
    if written := [table for table in tables if isinstance(table, Table) and table not in spared]:
        database = services.database(name)
        database.execute(sa.delete(written[0].sql).where(sa.false()))
        state = read_state(services, catalogue, written)
        require_ownership(state[table] for table in written)
        found += " A write is accepted." + (" Time Travel gives a bookmark." if database.bookmark() else "")
    return found + (f" Optional, and not created: {', '.join(table.name for table in spared)}." if spared else "")


def _ops(services: Services) -> str:
    clock, _ = services.ops.batch([sa.select(services.database_now()), "DELETE FROM leases WHERE 0"])
    if abs(skew := clock.scalar() - services.now()) > MINUTE:
        raise DoctorWarning(
            f"Its clock is {abs(skew) // SECOND:,} s from this machine's. Set this machine's clock by NTP."
        )
    return "It is up to date, and a write is accepted."


def _fleet(services: Services) -> str:
    capacity = fleet_capacity(services)
    if not capacity.fits:
        raise DoctorWarning(str(capacity))
    return str(capacity)


def _signer(settings: Settings) -> str:
    if not settings.signer.url and not (path := KeyFile.from_settings(settings).path).exists():
        return f"There is no key yet. The first round makes one at {path}."

    async def fetch() -> KeyDocument:
        async with Attester.from_settings(settings) as attester:
            return await attester.preflight()

    key = asyncio.run(fetch()).keys[-1]
    if key.revoked_at or not key.covers(to_iso(wall_clock())):
        raise EdgekeeperError(f"Key {key.key_id} is not valid now. Check the clock, or run `edgekeeper keys rotate`.")
    return f"Key {key.key_id} is in use."


def _registry(url: str) -> str:
    try:
        with client_for(url, base_url=url, timeout=30) as client:
            client.get("v0.1/servers", params={"limit": 1}).raise_for_status().json()["servers"]
    except (httpx.HTTPError, httpx.InvalidURL, ValueError, LookupError, TypeError) as error:
        raise EdgekeeperError(f"It gave no page of servers ({type(error).__name__}). Check registry.url.") from None
    return "It lists servers."


def _alert(destination: Destination) -> str:
    destination.send("Edgekeeper: test", "`edgekeeper doctor` sent this to try the alerts. Nothing is wrong.", "info")
    return "A test message was taken."


def _heartbeat(settings: Settings) -> str:
    send_heartbeat(settings)
    return "One heartbeat was taken."


def _workers(settings: Settings) -> str:
    with connect(settings) as redis:
        if not (workers := live_workers(redis, queue_name(settings))):
            raise EdgekeeperError(NO_WORKER)
    return f"Running: {', '.join(workers)}."
