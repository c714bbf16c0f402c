"""What a page can ask for with `<!-- test: NAME -->`. Each function gets the page's `Reader`."""

import shutil
import sqlite3
import ssl
from contextlib import closing

import trustme

from orchestration.demo.fleet import ServerKind, SimulatedFleet, SimulatedServer
from resources.clock import HOUR
from tests.manual.pages import ROOT

_SERVERS = {"mcp": ServerKind.MODERN, "crm": ServerKind.GATED, "www": ServerKind.NOT_MCP}


def shop(reader):
    """The folder holds the settings of examples/shop, and its filled bucket."""
    shutil.copyfile(ROOT / "examples/shop/edgekeeper.toml", reader.folder / "edgekeeper.toml")
    shop_bucket(reader)


def shop_bucket(reader):
    """The same bucket, for a page that writes its own settings."""
    shutil.copyfile(ROOT / "examples/shop/fill_bucket.py", reader.folder / "fill_bucket.py")
    reader.run("python fill_bucket.py")


def servers(reader):
    """At /mcp, mcp.example.com is healthy, crm.example.com asks for a login, and www.example.com is a web site."""
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("*.example.localhost").configure_cert(context)
    authority.cert_pem.write_to_path(trusted := reader.scratch / "authority.pem")
    tools = [_tool("find_ferry", "Finds the next ferry."), _tool("book_ferry", "Books a seat.")]
    simulated = [
        SimulatedServer(f"{name}.example.localhost", kind=kind, tools=tools) for name, kind in _SERVERS.items()
    ]
    reader.fleet = reader.enter_context(SimulatedFleet(simulated, ssl_context=context))
    reader.environment |= {"SSL_CERT_FILE": str(trusted), "EDGEKEEPER_PROBE__ALLOW": "127.0.0.1"}
    reader.real_names |= {
        ".example.com/": f".example.localhost:{reader.fleet.port}/",
        ".example.com": ".example.localhost",
    }


def tools_change(reader):
    """An hour passes, in which mcp.example.com rewrites a description and gains a tool."""
    first, second = reader.fleet.servers[0].tools
    reader.fleet.servers[0].tools = [first, second | {"description": "Books and pays."}, _tool("cancel", "Cancels.")]
    with closing(sqlite3.connect(reader.folder / ".edgekeeper/ops.sqlite")) as ops, ops:
        ops.execute(f"UPDATE servers SET requested_at = requested_at - {HOUR}")
        ops.execute(f"UPDATE jobs SET requested_at = requested_at - {HOUR}, finished_at = finished_at - {HOUR}")


def _tool(name, description):
    return {"name": name, "description": description, "inputSchema": {"type": "object"}}
