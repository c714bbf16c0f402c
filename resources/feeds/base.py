"""What every change feed offers. An event is a hint only: it may repeat, come late, or never come."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

from resources.errors import EdgekeeperError


class FeedError(EdgekeeperError):
    """Worth another try."""


@dataclass
class Events:
    keys: set[str] = field(default_factory=set)
    count: int = 0
    ignored: int = 0  # Of `count`: malformed, or about another bucket.
    oldest_at: int | None = None  # Epoch milliseconds.
    backlog: int = 0  # Those that wait behind these.
    has_gap: bool = False  # Something has changed, and the feed cannot say which keys.
    receipts: list[str] = field(default_factory=list)


class ChangeFeed(ABC):
    description: str
    poll_seconds: float  # How soon to ask again when it had nothing.
    has_memory: bool  # It keeps the events that come while nobody follows.

    @abstractmethod
    def pull(self, limit: int) -> Events:
        """Returns at once."""

    def acknowledge(self, events: Events) -> None:  # noqa: B027
        """They have been dealt with, and need not come again."""

    def give_back(self, events: Events) -> None:  # noqa: B027
        """They have not been dealt with, and should come again at once."""

    @abstractmethod
    def close(self) -> None: ...
