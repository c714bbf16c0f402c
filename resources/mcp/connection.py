"""Connections to one origin, pinned to the addresses that the guard vetted, and what their failures mean."""

import errno
import os
import ssl
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from functools import cache
from typing import Any

import httpx

from resources.errors import UsageError
from resources.mcp.guard import Address
from resources.mcp.reasons import CERTIFICATE_FAULTS, CheckAborted, TransportCode

MAX_ADDRESSES = 3
SECONDS_BEFORE_NEXT_ADDRESS = 3.0

# OpenSSL's X509_V_ERR codes. Every other one is a fault in the chain.
_VERIFY_CODES = {
    9: TransportCode.TLS_NOT_YET_VALID,
    10: TransportCode.TLS_EXPIRED,
    62: TransportCode.TLS_NAME_MISMATCH,
    64: TransportCode.TLS_NAME_MISMATCH,
}
_LOCAL_ERRORS = frozenset(
    {errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM}
    | {errno.ENETDOWN, errno.ENETUNREACH, errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT}
)


def trusted_authorities() -> ssl.SSLContext:
    """The public authorities, and any in SSL_CERT_FILE or SSL_CERT_DIR. Loading them is slow, so it is done once."""
    return _load_authorities(os.environ.get("SSL_CERT_FILE") or None, os.environ.get("SSL_CERT_DIR") or None)


@cache
def _load_authorities(file: str | None, folder: str | None) -> ssl.SSLContext:
    context = httpx.create_ssl_context(trust_env=False)
    if file or folder:
        try:
            context.load_verify_locations(file, folder)
        except OSError as error:
            raise UsageError(f"SSL_CERT_FILE ({file}) is not a readable PEM file: correct it or unset it.") from error
    return context


class PinnedConnection:
    """Requests name the address, so nothing resolves the host again; the Host header and TLS still use its name."""

    def __init__(self, addresses: Sequence[Address], ssl_context: ssl.SSLContext) -> None:
        self._addresses = list(addresses[:MAX_ADDRESSES])
        self._transport = httpx.AsyncHTTPTransport(verify=ssl_context)
        self._handshaking: list[Any] = []
        self.has_answered = False
        self.certificate: dict[str, str] | None = None
        """Facts about the certificate, once one has been accepted."""

    async def send(self, method: str, url: httpx.URL, headers: Mapping[str, str], body: bytes | None) -> httpx.Response:
        """The response as soon as its headers are in. The caller closes it."""
        fields = httpx.Headers({"Host": url.netloc.decode(), **headers}, encoding="latin-1")
        failures: list[CheckAborted] = []
        while True:
            extensions: dict[str, Any] = {"sni_hostname": url.raw_host.decode()}
            if len(self._addresses) > 1 and not self.has_answered:
                extensions["timeout"] = {"connect": SECONDS_BEFORE_NEXT_ADDRESS}
            if url.scheme == "https":
                extensions["trace"] = self._watch_handshake
            pinned = url.copy_with(host=str(self._addresses[0]))
            request = httpx.Request(method, pinned, headers=fields, content=body, extensions=extensions)
            try:
                response = await self._transport.handle_async_request(request)
            except (httpx.ConnectError, httpx.ConnectTimeout) as error:
                failures.append(_connect_failure(error))
                if len(self._addresses) == 1 or self.has_answered or failures[-1].reason.key in CERTIFICATE_FAULTS:
                    # Having no route to a server's IPv6 address does not excuse its IPv4 address refusing us.
                    theirs = [
                        failure for failure in failures if failure.reason.key != TransportCode.NETWORK_UNAVAILABLE
                    ]
                    raise (theirs or failures)[-1] from error
                del self._addresses[0]
            except (httpx.TransportError, OSError) as error:
                raise CheckAborted(TransportCode.UNANSWERED, cause="dropped") from error
            else:
                self.has_answered = True
                return response

    async def close(self) -> None:
        await self._transport.aclose()
        for stream in self._handshaking:  # httpx leaves a socket open when a deadline interrupts its TLS handshake.
            await stream.aclose()

    async def _watch_handshake(self, event: str, info: Mapping[str, Any]) -> None:
        if event == "connection.connect_tcp.complete":
            self._handshaking.append(info["return_value"])
        elif event == "connection.start_tls.complete":
            self._handshaking.pop()
            session = info["return_value"].get_extra_info("ssl_object")
            expiry = datetime.fromtimestamp(ssl.cert_time_to_seconds(session.getpeercert()["notAfter"]), UTC)
            self.certificate = {"expires_at": f"{expiry:%Y-%m-%dT%H:%M:%S}.000Z", "protocol": session.version()}


def _connect_failure(error: BaseException) -> CheckAborted:
    for cause in _causes(error):
        if isinstance(cause, ssl.SSLCertVerificationError):
            return CheckAborted(_VERIFY_CODES.get(cause.verify_code, TransportCode.TLS_UNTRUSTED))
        if isinstance(cause, ssl.SSLError) and not isinstance(cause, ssl.SSLWantReadError):
            return CheckAborted(TransportCode.TLS_HANDSHAKE_FAILED)
        if isinstance(cause, ConnectionRefusedError):
            return CheckAborted(TransportCode.UNANSWERED, cause="refused")
        if isinstance(cause, OSError) and cause.errno in _LOCAL_ERRORS:
            return CheckAborted(TransportCode.NETWORK_UNAVAILABLE)
    return CheckAborted(TransportCode.UNANSWERED, cause="no_connection")


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else error.__cause__ or error.__context__
