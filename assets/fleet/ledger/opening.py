"""Every reader of the fleet opens the ledger here, and so finds it in step with `edgekeeper.toml`."""

from weakref import WeakKeyDictionary

import sqlalchemy as sa

from assets.fleet.ledger.earlier_runs import derive_health, lacks_health
from assets.fleet.ledger.own_servers import sync_statements
from resources.database.base import Database
from resources.own_servers import OwnServer, read_own_servers
from resources.services import Databases, Services

_synced: WeakKeyDictionary[Databases, list[OwnServer]] = WeakKeyDictionary()


def open_ledger(services: Services) -> Database:
    """`ops`. It costs a request the first time, and again after the `[[server]]` entries were edited."""
    ops, declared = services.probe_ops, read_own_servers(services.settings.folder)
    if _synced.get(services.databases) != declared:
        *_, is_behind = ops.batch([*sync_statements(services, declared), sa.select(sa.exists().where(lacks_health))])
        if is_behind.scalar():
            derive_health(services)
        _synced[services.databases] = declared
    return ops
