"""One check of one MCP server. Start at `prober.Prober`; it returns an `observation.Observation`."""
