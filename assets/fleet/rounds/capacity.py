"""The shape of a round, how many checks it can make, and whether that lets the fleet keep its period."""

import math
from dataclasses import dataclass

from assets.fleet.ledger.opening import open_ledger
from assets.fleet.ledger.rounds import FleetLoad, load_query
from assets.fleet.ledger.terms import ROUND_DEADLINE
from resources.clock import SECOND
from resources.database.address import OPS
from resources.database.budget import probe_reserve
from resources.mcp.budget import ProbeBudget
from resources.services import Services
from resources.settings import ProbeSettings, Settings

HEADROOM = 1.25  # Servers fall due unevenly, and a backlog has to drain.
CHECKS_IN_A_ROW = int(ROUND_DEADLINE / SECOND / ProbeBudget().seconds)  # If each takes its whole time limit.

_ROUND_SHARE = 0.7  # Of the D1 requests reserved for the fleet. Ticks, asset checks and commands need the rest.
_USUAL_SHARDS, _USUAL_BATCH = 19, 5
LEAST_CONCURRENCY, _MOST_CONCURRENCY = 3, 200


@dataclass(frozen=True, slots=True)
class ChosenShape:
    shards: int
    batch: int
    concurrency: int


@dataclass(frozen=True, slots=True)
class FleetCapacity:
    """Figures are checks a round."""

    servers: int
    needed: float
    possible: int
    crowded_host: str | None
    crowded_servers: int
    crowded_needed: float
    crowded_possible: int
    concurrency_needed: int

    @property
    def fleet_fits(self) -> bool:
        return self.needed <= self.possible

    @property
    def host_fits(self) -> bool:
        return self.crowded_needed <= self.crowded_possible

    @property
    def fits(self) -> bool:
        return self.fleet_fits and self.host_fits

    def __str__(self) -> str:
        if not self.servers:
            return "The fleet is empty."
        fleet = (
            f"The fleet {'fits' if self.fleet_fits else 'does not fit'} its period: it needs {self.needed:,.1f} checks"
            f" a round for {self.servers:,} servers, and a round can make {self.possible:,}."
        )
        if not self.fleet_fits:
            is_enough = self.concurrency_needed <= _MOST_CONCURRENCY
            fleet += f" Set probe.concurrency to {self.concurrency_needed}." if is_enough else " Raise probe.shards."
        host = (
            f"Its most crowded host, {self.crowded_host}, {'fits' if self.host_fits else 'does not fit'}: it needs"
            f" {self.crowded_needed:,.1f} for {self.crowded_servers:,}, and can get {self.crowded_possible}."
        )
        return f"{fleet} {host}{'' if self.host_fits else ' Pause some of its servers, or lengthen their periods.'}"


def fleet_capacity(services: Services) -> FleetCapacity:
    load = FleetLoad(*next(iter(open_ledger(services).execute(load_query()).rows), ()))
    shape = choose_shape(load, services.settings.probe, services.settings)
    turns = _turns(services.settings, shape.shards)
    return FleetCapacity(
        servers=load.servers,
        needed=round(load.fleet, 2),
        possible=turns * shape.concurrency,
        crowded_host=load.crowded_host,
        crowded_servers=load.crowded_servers,
        crowded_needed=round(load.crowded, 2),
        crowded_possible=min(CHECKS_IN_A_ROW, turns),
        concurrency_needed=_concurrency_needed(load, turns),
    )


def choose_shape(load: FleetLoad, given: ProbeSettings, settings: Settings) -> ChosenShape:
    """What was given holds. Of the rest, concurrency grows with the fleet, as it costs no process and no request."""
    shards = _USUAL_SHARDS if given.shards is None else given.shards
    needed = _concurrency_needed(load, _turns(settings, shards))
    concurrency = given.concurrency or min(max(needed, LEAST_CONCURRENCY), _MOST_CONCURRENCY)
    return ChosenShape(shards, given.batch or _USUAL_BATCH, concurrency)


def _turns(settings: Settings, shards: int) -> int:
    """How often in a round a shard can start as many checks as its concurrency."""
    shards = max(shards, 1)
    turns, limit = shards * CHECKS_IN_A_ROW, claiming_requests(settings, shards)
    return turns if limit is None else min(turns, limit)


def _concurrency_needed(load: FleetLoad, turns: int) -> int:
    return max(math.ceil(load.fleet * HEADROOM / turns), 1)


def claiming_requests(settings: Settings, shards: int) -> int | None:
    """The requests in which a round's shards may claim, or None where requests are free.

    Each shard may need two more: one in which it learns that the round is over, and one for its last results.
    """
    if settings.db.get(OPS, "sqlite:").startswith("sqlite:"):
        return None
    return max(int(probe_reserve(settings.d1.requests_per_five_minutes) * _ROUND_SHARE) - 2 * shards, shards)
