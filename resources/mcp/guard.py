"""Decides where a check may connect. Servers choose their own DNS answers, redirects and metadata URLs."""

import asyncio
import socket
from collections.abc import Awaitable, Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address

import httpx

from resources.mcp.reasons import CheckAborted, TransportCode

Address = IPv4Address | IPv6Address
Network = IPv4Network | IPv6Network
Resolver = Callable[[str], Awaitable[Sequence[Address]]]

RESOLVER_SECONDS = 3.0

_LOOPBACK = (ip_address("127.0.0.1"), ip_address("::1"))
_CLOUD_METADATA = frozenset(
    map(ip_address, ["169.254.169.254", "169.254.170.2", "100.100.100.200", "168.63.129.16", "fd00:ec2::254"])
)
_GLOBAL_UNICAST = IPv6Network("2000::/3")
_NAT64 = IPv6Network("64:ff9b::/96")
# Tunnels and special ranges that some Python versions call global.
_SPECIAL = (
    IPv4Network("192.0.0.0/24"),
    IPv4Network("192.88.99.0/24"),
    IPv6Network("2001::/23"),
    IPv6Network("2002::/16"),
    IPv6Network("3fff::/20"),
)
_ADVICE = {
    "cloud_metadata": "it is a cloud metadata address, which is never contacted",
    "private_address": "its address is not public: add the network to probe.allow if it is yours",
    "plain_http": "it is plain HTTP: use https://, or add the network to probe.allow if it is yours",
    "reserved_port": "its port belongs to another protocol: use 443, or one above 1023",
}

# asyncio's default pool has a handful of threads, so a few slow names would time out every look-up queued behind them.
_lookups = ThreadPoolExecutor(max_workers=256, thread_name_prefix="resolver")


async def system_resolver(host: str) -> list[Address]:
    loop = asyncio.get_running_loop()
    answers = await loop.run_in_executor(_lookups, socket.getaddrinfo, host, None, 0, socket.SOCK_STREAM)
    return [ip_address(answer[4][0]) for answer in answers]


def advice(rule: object) -> str:
    """The `rule` of a refusal in words, with the fix."""
    return _ADVICE.get(str(rule), "it is not a valid URL")


class AddressGuard:
    """Admits public addresses over HTTPS, and the networks in `allow` over HTTP too. It opens no connection."""

    def __init__(self, allow: Iterable[Network] = (), resolver: Resolver = system_resolver) -> None:
        self._allow = tuple(allow)
        self._resolver = resolver

    async def vet(self, url: httpx.URL) -> list[Address]:
        """The only addresses that may be used for `url`, best first. One bad answer refuses the name."""
        addresses = self._known_addresses(url)
        rule = self._broken_rule(url, addresses)
        if not rule and not addresses:
            addresses = await self._resolve(url.raw_host.decode())
            rule = self._broken_rule(url, addresses)
        if rule:
            raise CheckAborted(TransportCode.BLOCKED_BY_POLICY, rule=rule)
        return sorted(dict.fromkeys(addresses), key=lambda address: address.version)

    def refusal(self, url: str) -> str | None:
        """Why a canonical URL can never be checked, as far as that is known without DNS."""
        parsed = httpx.URL(url)
        rule = self._broken_rule(parsed, self._known_addresses(parsed))
        return advice(rule) if rule else None

    def _known_addresses(self, url: httpx.URL) -> Sequence[Address]:
        host = url.raw_host.decode()
        if host == "localhost" or host.endswith(".localhost"):
            return [address for address in _LOOPBACK if self._allows(address)] or _LOOPBACK
        try:
            return [ip_address(host)]
        except ValueError:
            return []

    async def _resolve(self, host: str) -> Sequence[Address]:
        try:
            async with asyncio.timeout(RESOLVER_SECONDS):
                addresses = await self._resolver(host)
        except OSError as error:
            if error.errno not in (socket.EAI_NONAME, socket.EAI_NODATA):
                raise CheckAborted(TransportCode.RESOLVER_UNAVAILABLE) from error
            addresses = []
        if not addresses:
            raise CheckAborted(TransportCode.DNS_FAILED)
        return addresses

    def _broken_rule(self, url: httpx.URL, addresses: Sequence[Address]) -> str | None:
        addresses = [_unwrapped(address) for address in addresses]
        if _CLOUD_METADATA.intersection(addresses):
            return "cloud_metadata"
        not_allowed = [address for address in addresses if not self._allows(address)]
        if not all(map(_is_public, not_allowed)):
            return "private_address"
        if not_allowed or not self._allow:
            if url.scheme != "https":
                return "plain_http"
            if url.port and url.port != 443 and url.port < 1024:
                return "reserved_port"
        return None

    def _allows(self, address: Address) -> bool:
        return any(address in network for network in self._allow)


def _unwrapped(address: Address) -> Address:
    if isinstance(address, IPv6Address) and (address.ipv4_mapped or address in _NAT64):
        return IPv4Address(address.packed[-4:])
    return address


def _is_public(address: Address) -> bool:
    if address.version == 6 and address not in _GLOBAL_UNICAST:
        return False
    return address.is_global and not address.is_multicast and not any(address in network for network in _SPECIAL)
