"""Why a request gave no result, as a code with parameters. A server's own words never appear in one."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Self


class ReasonCode(StrEnum):
    """A reason's key, and its meaning in words."""

    meaning: str

    def __new__(cls, key: str, meaning: str = "") -> Self:
        member = str.__new__(cls, key)
        member._value_ = key
        member.meaning = meaning
        return member


class TransportCode(ReasonCode):
    """What went wrong between sending a request and having its JSON-RPC result."""

    RESOLVER_UNAVAILABLE = "probe_resolver_unavailable", "our resolver gave no answer"
    NETWORK_UNAVAILABLE = "probe_network_unavailable", "our machine could not open a connection"
    BLOCKED_BY_POLICY = "probe_blocked_by_policy", "the address guard refused the URL"
    RATE_LIMITED = "probe_rate_limited", "the server asked us to come back later"
    OUT_OF_REQUESTS = "probe_budget_exhausted_requests", "the check used all of its requests"
    OUT_OF_TIME = "probe_budget_exhausted_duration", "the check reached its deadline"
    OUT_OF_BYTES = "probe_budget_exhausted_body", "a reply was too large or too complex"
    OUT_OF_REDIRECTS = "probe_budget_exhausted_redirects", "there were too many redirects"

    DNS_FAILED = "reachability_dns_failed", "the host name does not exist"
    UNANSWERED = "reachability_unanswered", "no HTTP reply came"
    REPLY_BROKEN = "reply_broken", "a reply was cut off or could not be decoded"

    TLS_EXPIRED = "tls_certificate_expired", "the certificate has expired"
    TLS_NOT_YET_VALID = "tls_certificate_not_yet_valid", "the certificate is not valid yet"
    TLS_NAME_MISMATCH = "tls_name_mismatch", "the certificate is for another name"
    TLS_UNTRUSTED = "tls_chain_untrusted", "the certificate does not lead to a trusted authority"
    TLS_HANDSHAKE_FAILED = "tls_handshake_failed", "no TLS session could be agreed"

    REDIRECT_CROSS_HOST = "redirect_cross_host", "a redirect pointed at another host"
    REDIRECT_DOWNGRADE = "redirect_downgrade", "a redirect pointed from HTTPS to HTTP"
    REDIRECT_NOT_FOLLOWED = "redirect_not_followed", "only a 307 or 308 within one origin is followed"

    HTTP_ERROR = "http_error", "the server answered with an HTTP error"
    RPC_ERROR = "jsonrpc_error", "the server answered with a JSON-RPC error"
    NOT_JSONRPC = "not_jsonrpc", "the reply held no JSON-RPC response"
    RESULT_MALFORMED = "result_malformed", "the result lacks what the protocol requires"
    SSE_ENDPOINT_REFUSED = "sse_endpoint_refused", "the event stream named an endpoint outside its own origin"

    CREDENTIAL_REQUIRED = "credential_required", "the server asks for credentials"
    CHALLENGE_MALFORMED = "auth_challenge_malformed", "a 401 came without a well-formed challenge"
    CREDENTIAL_REFUSED = "credential_refused", "the server did not accept the credentials that were sent"
    CREDENTIAL_NOT_REDIRECTED = "credential_not_redirected", "the URL redirects, and credentials follow no redirect"
    LOGIN_REQUIRED = "login_required", "the server redirects to a login page"
    PAYMENT_REQUIRED = "payment_required", "the server asks for payment"
    BOT_CHALLENGE = "bot_challenge", "a firewall asked for proof that we are a browser"
    FORBIDDEN = "access_forbidden", "the server does not admit us"


CERTIFICATE_FAULTS = frozenset(
    {
        TransportCode.TLS_EXPIRED,
        TransportCode.TLS_NOT_YET_VALID,
        TransportCode.TLS_NAME_MISMATCH,
        TransportCode.TLS_UNTRUSTED,
    }
)
# Aimed at the prober: the server may be working well for those whom it admits.
REFUSALS = frozenset(
    {
        TransportCode.CREDENTIAL_REFUSED,
        TransportCode.CREDENTIAL_NOT_REDIRECTED,
        TransportCode.LOGIN_REQUIRED,
        TransportCode.PAYMENT_REQUIRED,
        TransportCode.BOT_CHALLENGE,
        TransportCode.FORBIDDEN,
    }
)


@dataclass(frozen=True, slots=True)
class Reason:
    key: ReasonCode
    params: Mapping[str, str | int] = field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        return {"key": self.key.value, "params": dict(self.params)}

    def __str__(self) -> str:
        details = ", ".join(f"{name}: {value}" for name, value in self.params.items())
        return f"{self.key.meaning} ({details})" if details else self.key.meaning


class CheckAborted(Exception):
    """A step of the check cannot go on. It becomes an assertion's reason, and never leaves the prober."""

    def __init__(self, key: ReasonCode, **params: str | int) -> None:
        self.reason = Reason(key, params)
        super().__init__(str(self.reason))
