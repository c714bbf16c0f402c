"""What the benchmarks of real rounds share: simulated servers over TLS, and the command line in a scratch folder."""

import ssl
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import trustme

from assets.fleet.ledger.membership import add_servers
from orchestration.demo.fleet import CENSUS, DOMAIN, ServerKind, SimulatedFleet, plan_fleet
from resources.mcp.urls import parse_server_url

LOOPBACK = "127.0.0.0/8"
# A server that is down gets a second look, and so takes twice its time and a second more.
ANSWERING = {kind: CENSUS[kind] for kind in (ServerKind.MODERN, ServerKind.LEGACY, ServerKind.GATED)}


@contextmanager
def tls_fleet(count, mix=ANSWERING):
    """Yields a scratch folder, servers whose checks take 2 to 9 s, and the environment that trusts them."""
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(f"*.{DOMAIN}").configure_cert(context)
    servers = plan_fleet(count, seconds=(2, 9), mix=mix)
    with TemporaryDirectory() as name, SimulatedFleet(servers, ssl_context=context) as fleet:
        authority.cert_pem.write_to_path(certificate := Path(name, "authority.pem"))
        yield Path(name), fleet, {"SSL_CERT_FILE": str(certificate)}


def add(services, urls, *, due_now=True):
    add_servers(services, map(parse_server_url, urls), due_now=due_now)
