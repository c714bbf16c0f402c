"""The access layer's one entry point."""

import secrets
from collections import Counter
from collections.abc import Callable

from assets.storage.access.community import Community
from assets.storage.access.library import Articles, Recordings
from assets.storage.access.prompts import Prompts
from assets.storage.access.referrals import Referrals
from assets.storage.access.router import NamedRow, Router
from assets.storage.access.users import Users
from assets.storage.voicedrop.work import outstanding_work
from resources.services import Services


def _random_code() -> str:
    return str(1_000_000 + secrets.randbelow(9_000_000))


class App:
    """Reads and writes as the recorded phase of each table calls for. One instance may be shared between threads."""

    def __init__(
        self, services: Services, *, daily_codes: int = 20, new_code: Callable[[], str] = _random_code
    ) -> None:
        self._router = router = Router(services)
        self.articles = Articles(router)
        self.recordings = Recordings(router)
        self.referrals = Referrals(router)
        self.prompts = Prompts(router, daily_codes, new_code)
        self.accounts = Users(router)
        self.community = Community(router)

    @property
    def lapses(self) -> Counter[tuple[str, str]]:
        """By table and side (`r2` or `d1`): failures that were not raised, because the other side stood in."""
        return self._router.tolerated_failures

    def mining_work(self, limit: int | None = None) -> list[NamedRow]:
        """What the miner has yet to do, as of the last reconcile: one SELECT that reads no finished row."""
        return outstanding_work(self._router.services, limit)

    def refresh_phases(self) -> None:
        """Follow a change of phase now, and not within half a minute."""
        self._router.forget_phases()
