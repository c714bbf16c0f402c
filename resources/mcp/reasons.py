"""Every reason that a check can give for not being VERIFIED. A server's own words never appear in one."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Self


class Why(StrEnum):
    """A reason's key, and its meaning in words."""

    meaning: str

    def __new__(cls, key: str, meaning: str = "") -> Self:
        member = str.__new__(cls, key)
        member._value_ = key
        member.meaning = meaning
        return member

    RESOLVER_UNAVAILABLE = "probe_resolver_unavailable", "our resolver gave no answer"
    NETWORK_UNAVAILABLE = "probe_network_unavailable", "our machine could not open a connection"
    INTERNAL_ERROR = "probe_internal_error", "the prober itself failed"
    BLOCKED_BY_POLICY = "probe_blocked_by_policy", "the address guard refused the URL"
    RATE_LIMITED = "probe_rate_limited", "the server asked us to come back later"
    OUT_OF_REQUESTS = "probe_budget_exhausted_requests", "the check used all of its requests"
    OUT_OF_TIME = "probe_budget_exhausted_duration", "the check reached its deadline"
    OUT_OF_BYTES = "probe_budget_exhausted_body", "a reply was too large or too complex"
    OUT_OF_REDIRECTS = "probe_budget_exhausted_redirects", "there were too many redirects"
    CASCADE = "probe_cascade_incomplete", "an earlier step did not succeed"

    DNS_FAILED = "reachability_dns_failed", "the host name does not exist"
    UNANSWERED = "reachability_unanswered", "no HTTP reply came"
    REPLY_BROKEN = "reply_broken", "a reply was cut off or could not be decoded"

    TLS_NOT_USED = "tls_not_used", "the URL is plain HTTP"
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
    REVISION_UNKNOWN = "protocol_revision_unknown", "the server speaks no published revision"

    CREDENTIAL_REQUIRED = "credential_required", "the server asks for credentials"
    CHALLENGE_MALFORMED = "auth_challenge_malformed", "a 401 came without a well-formed challenge"
    METADATA_NOT_FOUND = "auth_metadata_not_found", "no metadata document is named, and none is in the usual places"
    METADATA_UNAVAILABLE = "auth_metadata_unavailable", "the named metadata document is not a 200 JSON object"
    METADATA_INCOMPLETE = "auth_metadata_incomplete", "the metadata document lacks a required field"
    METADATA_OTHER_RESOURCE = "auth_metadata_resource_mismatch", "the metadata document describes another server"
    METADATA_SCOPE_MISSING = "auth_metadata_scope_missing", "the challenge asks for a scope that the metadata omits"

    NO_TOOLS_CAPABILITY = "tools_not_offered", "the server declares no tools"
    LIST_INCOMPLETE = "tools_list_incomplete", "the tool list could not be read to its end"
    PROBE_NAME_TAKEN = "error_probe_name_taken", "a real tool has the name that we would call"
    UNKNOWN_TOOL_SUCCEEDED = "unknown_tool_succeeded", "calling a tool that does not exist gave a success"
    ERROR_MALFORMED = "error_malformed", "calling a tool that does not exist gave no well-formed error"
    HYGIENE_HIT = "hygiene_signals_found", "a tool's text has hidden characters or wording aimed at the agent"

    TOOL_UNNAMED = "fingerprint_tool_unnamed", "an entry is not an object with a string name"
    SCHEMA_MISSING = "fingerprint_schema_missing", "a tool has no inputSchema"
    NOT_CANONICAL = "fingerprint_not_canonical", "the list has no canonical form"
    NO_BASELINE = "no_approved_baseline", "no baseline has been approved"
    BASELINE_MISMATCH = "fingerprint_baseline_mismatch", "the fingerprint differs from the approved one"


OUR_FAULTS = frozenset({Why.RESOLVER_UNAVAILABLE, Why.NETWORK_UNAVAILABLE, Why.INTERNAL_ERROR})
CERTIFICATE_FAULTS = frozenset({Why.TLS_EXPIRED, Why.TLS_NOT_YET_VALID, Why.TLS_NAME_MISMATCH, Why.TLS_UNTRUSTED})


@dataclass(frozen=True, slots=True)
class Reason:
    key: Why
    params: Mapping[str, str | int] = field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        return {"key": self.key.value, "params": dict(self.params)}

    def __str__(self) -> str:
        details = ", ".join(f"{name}: {value}" for name, value in self.params.items())
        return f"{self.key.meaning} ({details})" if details else self.key.meaning


class Halt(Exception):
    """A step of the check cannot go on. It becomes an assertion's reason, and never leaves the prober."""

    def __init__(self, key: Why, **params: str | int) -> None:
        self.reason = Reason(key, params)
        super().__init__(str(self.reason))
