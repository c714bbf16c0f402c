"""One check of one MCP server. Start at `prober.Prober`, which returns an `observation.Observation`.

To add a check, change only this folder: give it a `CheckId` and raise `SUITE_VERSION` in `observation`, add any new
reason to `reasons`, and record its result where its evidence is at hand: `tool_checks` for the tool list, `conclusion`
for the HTTP traffic, `sequence` for a request of its own. If it is never reached, it is marked as skipped.
"""
