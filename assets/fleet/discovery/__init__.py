"""Where servers come from: a file, or the MCP registry."""
