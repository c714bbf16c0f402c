"""What `servers approve` recorded for one server, as the prober takes it."""

import sqlalchemy as sa

from assets.fleet.ledger.tables import servers
from assets.fleet.ledger.tool_lists import read_lists
from assets.fleet.probe.observation import Baseline
from resources.services import Services


def approved_baseline(services: Services, url: str) -> Baseline | None:
    approved = servers.c["approved_toolset_fingerprint", "approved_schema_fingerprint", "approved_tools_digest"]
    for toolset, schema, digest in services.probe_ops.execute(sa.select(*approved).where(servers.c.url == url)).rows:
        if toolset and schema:
            return Baseline(toolset, schema, read_lists(services.probe_ops, [digest]).get(digest))
    return None
