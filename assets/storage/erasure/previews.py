"""Which erasures the launchpad may confirm. It reopens with its last configuration, so no flag there would be safe."""

import sqlalchemy as sa
from sqlalchemy.dialects.sqlite import insert

from assets.storage.erasure.tombstone import about_account
from resources.clock import HOUR
from resources.ops.schema import ops_table
from resources.services import Services

_PREVIEWS = ops_table("erasure_previews")


def record_preview(services: Services, reference: str) -> None:
    key, now = {"bucket_id": services.stores.identity, "account_digest": reference}, services.now()
    record = (
        insert(_PREVIEWS).values(**key, previewed_at=now).on_conflict_do_update(list(key), set_={"previewed_at": now})
    )
    services.ops.batch([sa.delete(_PREVIEWS).where(_PREVIEWS.c.previewed_at < now - HOUR), record])


def use_preview(services: Services, reference: str) -> bool:
    """Whether the account was previewed in the last hour. A preview can be used once."""
    this = about_account(services, _PREVIEWS, reference)
    previewed_at = services.ops.execute(sa.select(_PREVIEWS.c.previewed_at).where(this)).scalar()
    services.ops.execute(sa.delete(_PREVIEWS).where(this))
    return previewed_at is not None and abs(services.now() - previewed_at) <= HOUR
