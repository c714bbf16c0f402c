"""The fleet of MCP servers: which are due, checking and attesting them, and reporting on that."""
