"""The reasons that the checks themselves give for not being VERIFIED. Those of a failed request are the transport's."""

from resources.mcp.reasons import ReasonCode, TransportCode


class VerdictCode(ReasonCode):
    INTERNAL_ERROR = "probe_internal_error", "the prober itself failed"
    CASCADE = "probe_cascade_incomplete", "an earlier step did not succeed"
    TLS_NOT_USED = "tls_not_used", "the URL is plain HTTP"
    REVISION_UNKNOWN = "protocol_revision_unknown", "the server speaks no published revision"

    METADATA_NOT_FOUND = "auth_metadata_not_found", "no metadata document is named, and none is in the usual places"
    METADATA_UNAVAILABLE = "auth_metadata_unavailable", "the named metadata document is not a 200 JSON object"
    METADATA_INCOMPLETE = "auth_metadata_incomplete", "the metadata document lacks a required field"
    METADATA_OTHER_RESOURCE = "auth_metadata_resource_mismatch", "the metadata document describes another server"
    METADATA_BAD_ISSUER = "auth_metadata_issuer_invalid", "the metadata document names no valid authorization server"

    NO_TOOLS_CAPABILITY = "tools_not_offered", "the server declares no tools"
    LIST_INCOMPLETE = "tools_list_incomplete", "the tool list could not be read to its end"
    PROBE_NAME_TAKEN = "error_probe_name_taken", "a real tool has the name that we would call"
    UNKNOWN_TOOL_SUCCEEDED = "unknown_tool_succeeded", "calling a tool that does not exist gave a success"
    ERROR_MALFORMED = "error_malformed", "calling a tool that does not exist gave no well-formed error"
    HYGIENE_HIT = "hygiene_signals_found", "the server's text has hidden characters or wording aimed at the agent"
    HYGIENE_INCOMPLETE = "hygiene_text_incomplete", "the prompts or resources could not be read to their end"
    TOOLS_INVALID = "tools_invalid", "clients reject the list: a tool is malformed, or two have one name"

    TOOL_UNNAMED = "fingerprint_tool_unnamed", "an entry is not an object with a string name"
    SCHEMA_MISSING = "fingerprint_schema_missing", "a tool has no inputSchema"
    NOT_CANONICAL = "fingerprint_not_canonical", "the list has no canonical form"
    NO_BASELINE = "no_approved_baseline", "no baseline has been approved"
    BASELINE_MISMATCH = "fingerprint_baseline_mismatch", "the fingerprint differs from the approved one"


OUR_FAULTS = frozenset(
    {TransportCode.RESOLVER_UNAVAILABLE, TransportCode.NETWORK_UNAVAILABLE, VerdictCode.INTERNAL_ERROR}
)
REASON_MEANINGS = {code.value: code.meaning for code in (*TransportCode, *VerdictCode)} | {
    # No longer given, but found in runs that were recorded under suite 1.0.
    "auth_metadata_scope_missing": "the challenge asks for a scope that the metadata omits"
}
