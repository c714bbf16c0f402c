"""The fleet of MCP servers: the ledger as assets, what must hold in it, and its report."""
