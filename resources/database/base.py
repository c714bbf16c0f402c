"""What both back ends share: statements in, results out, and retries."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import tenacity

from resources.database.integers import with_integers_as_text
from resources.database.statements import Compiled, Statement, compile_statement
from resources.errors import TransientDatabaseError

ATTEMPTS = 6
ROW_REFUSED = re.compile("SQLITE_(CONSTRAINT|TOOBIG|MISMATCH)|malformed JSON")


class TooMuchWorkError(TransientDatabaseError):
    """D1 ran out of time or memory, perhaps because of this very request."""


@dataclass
class _StopAtTooMuchWork(tenacity.stop.stop_base):
    """Each such try holds the app's database up for 30 seconds. Another's query may be to blame for the first."""

    tries_left: int

    def __call__(self, retry_state: tenacity.RetryCallState) -> bool:
        if retry_state.outcome and isinstance(retry_state.outcome.exception(), TooMuchWorkError):
            self.tries_left -= 1
        return not self.tries_left


@dataclass(slots=True)
class Result:
    columns: list[str]
    rows: list[tuple[Any, ...]]
    rows_read: int | None = None  # As D1 bills them. A SQLite file does not say.
    repeated: bool = False  # An earlier try may have been applied, so RETURNING may list too few rows.

    def scalar(self) -> Any:
        return self.rows[0][0] if self.rows else None

    def dicts(self) -> list[dict[str, Any]]:
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]


class Database(ABC):
    """No transaction outlives a call, a batch may stop halfway, and a statement may be sent twice.

    So every write has to be safe to repeat. Instances may be shared between threads.
    """

    name: str
    identity: str  # The same for every spelling of one database's address.
    first_retry_seconds = 0.25
    is_local = False  # Whether it is a file on this machine.
    is_metered = False  # Whether its requests come out of the budget.
    metered_requests = 0  # Those that it has sent.
    rounds_integers = False  # Whether large integers must be asked for as text.

    def execute(self, statement: Statement) -> Result:
        return self.batch([statement])[0]

    def batch(
        self, statements: Iterable[Statement], *, can_shrink: bool = False, on_retry: Callable[[], None] = lambda: None
    ) -> list[Result]:
        """Run statements in order, in one request. A caller that can ask for less hears of too much work at once.

        `on_retry` is called before each further try, and may raise to prevent it.
        """
        compiled = [compile_statement(with_integers_as_text(s) if self.rounds_integers else s) for s in statements]
        if not compiled:
            return []
        retrying = self.retrying()
        retrying.stop = tenacity.stop_after_attempt(ATTEMPTS) | _StopAtTooMuchWork(1 if can_shrink else 2)
        retrying.before = lambda state: on_retry() if state.attempt_number > 1 else None
        results = retrying(self.send, compiled)
        for result in results:
            result.repeated = retrying.statistics["attempt_number"] > 1
        return results

    def retrying(self) -> tenacity.Retrying:
        return tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(TransientDatabaseError),
            wait=tenacity.wait_exponential_jitter(multiplier=self.first_retry_seconds, jitter=self.first_retry_seconds),
            stop=tenacity.stop_after_attempt(ATTEMPTS),
            reraise=True,
        )

    @abstractmethod
    def send(self, statements: Sequence[Compiled]) -> list[Result]:
        """One try at one request."""

    @abstractmethod
    def size(self) -> int:
        """Bytes in use."""

    def bookmark(self) -> str | None:
        """A Time Travel bookmark for this moment, where the database has them."""
        return None

    @abstractmethod
    def close(self) -> None: ...
