"""The official MCP registry, read as a list of servers to check."""
