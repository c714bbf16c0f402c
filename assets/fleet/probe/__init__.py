"""One check of one MCP server. Start at `prober.Prober`, which returns an `observation.Observation`."""
