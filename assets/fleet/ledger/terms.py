"""The ledger's time limits, and the values of its columns `state`, `source`, `health` and `ending`."""

from enum import StrEnum

from resources.clock import HOUR, MINUTE

ROUND_INTERVAL = 5 * MINUTE
ROUND_DEADLINE = 4 * MINUTE  # Nothing is claimed later than this after a round began.
JOB_LEASE = 2 * MINUTE  # A job that is open for longer is taken to have lost its worker.
MIN_CHECK_GAP = 10 * MINUTE  # Between two jobs of one listed server.
OWN_CHECK_GAP = 4 * MINUTE
SHORT_PERIOD = 20 * MINUTE  # A shorter one has no slots. resources/ops/triggers.sql has the same figure.
DEFAULT_PERIOD = 12 * HOUR
OVERDUE_AFTER = HOUR
HEALTH_DAYS = 400  # Of daily roll-ups and incidents. resources/ops/triggers.sql has the same figure.


class ServerState(StrEnum):
    """Only an active server is checked."""

    ACTIVE = "active"
    PAUSED = "paused"
    OPTED_OUT = "opted_out"
    REMOVED = "removed"  # By the operator, so a sync does not bring it back.
    DELISTED = "delisted"  # By the registry.


class ServerSource(StrEnum):
    OPERATOR = "operator"
    REGISTRY = "registry"


class Health(StrEnum):
    UP = "up"
    DOWN = "down"
    UNKNOWN = "unknown"  # The check was turned away, or could not be made.


class JobEnding(StrEnum):
    """How a job ended."""

    CHECKED = "checked"
    OUR_FAULT = "our_fault"  # It has a run, which says nothing about the server.
    RECOVERED = "recovered"  # Its worker died after recording the run.
    ABANDONED = "abandoned"  # Its worker died before that.
    DROPPED = "dropped"  # Too little of its lease was left for a check.
