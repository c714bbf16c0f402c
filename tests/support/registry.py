"""An MCP registry on loopback."""

import json
from urllib.parse import parse_qs, urlsplit

from assets.fleet.discovery.registry_sync import sync_fleet
from tests.support.servers import http_server


def record(name, *remotes, **official):
    remotes = [{"type": "streamable-http", "url": remote} if isinstance(remote, str) else remote for remote in remotes]
    meta = {"io.modelcontextprotocol.registry/official": {"status": "active", "isLatest": True} | official}
    return {"server": {"name": name, "remotes": remotes}, "_meta": meta}


def registry(*pages):
    """A page is a list of records, or a whole reply."""

    def respond(method, path, headers, body):
        address = urlsplit(path)
        assert address.path == "/v0.1/servers"
        number = int(parse_qs(address.query).get("cursor", ["a/b:&0"])[0].removeprefix("a/b:&"))
        if isinstance(page := pages[number], tuple):
            return page
        metadata = {"nextCursor": f"a/b:&{number + 1}"} if number + 1 < len(pages) else {}
        return 200, {}, json.dumps({"servers": page, "metadata": metadata}).encode()

    return http_server(respond)


def sync(fleet, *pages):
    with registry(*pages) as url:
        return sync_fleet(fleet.services, url, sleep=lambda seconds: None).changes
