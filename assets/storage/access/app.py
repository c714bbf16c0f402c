"""The access layer's one entry point."""

import secrets
from collections import Counter
from collections.abc import Callable

from assets.storage.access.accounts import Accounts
from assets.storage.access.community import Community
from assets.storage.access.library import Articles, Recordings
from assets.storage.access.objects import Values
from assets.storage.access.prompts import Prompts
from assets.storage.access.referrals import Referrals
from assets.storage.access.stores import Stores
from assets.storage.voicedrop.work import outstanding_work
from resources.services import Services


def _random_code() -> str:
    return str(1_000_000 + secrets.randbelow(9_000_000))


class App:
    """Reads and writes as the recorded phase of each table calls for. One instance may be shared between threads."""

    def __init__(
        self, services: Services, *, daily_codes: int = 20, new_code: Callable[[], str] = _random_code
    ) -> None:
        self._stores = stores = Stores(services)
        self.articles = Articles(stores)
        self.recordings = Recordings(stores)
        self.referrals = Referrals(stores)
        self.prompts = Prompts(stores, daily_codes, new_code)
        self.accounts = Accounts(stores)
        self.community = Community(stores)

    @property
    def lapses(self) -> Counter[tuple[str, str]]:
        """By table and side (`r2` or `d1`): the failures that callers were spared, because the other side stood in."""
        return self._stores.lapses

    def mining_work(self, limit: int | None = None) -> list[Values]:
        """What the miner has yet to do, as of the last reconcile: one SELECT that reads no finished row."""
        return outstanding_work(self._stores.services, limit)

    def refresh_phases(self) -> None:
        """Follow a change of phase now, and not within half a minute."""
        self._stores.forget_phases()
