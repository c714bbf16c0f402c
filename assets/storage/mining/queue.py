"""Reading the queue."""

from typing import Any

import sqlalchemy as sa

from assets.storage.voicedrop.mining import MINING_QUEUE, OUTSTANDING
from resources.services import Services


def outstanding_work(services: Services, limit: int | None = None) -> list[dict[str, Any]]:
    """In no order, which would cost a sort. The condition is the index's own, so no finished row is read."""
    query = sa.select(MINING_QUEUE.sql).where(sa.text(OUTSTANDING)).limit(limit)
    return services.database(MINING_QUEUE.database).execute(query).dicts()
