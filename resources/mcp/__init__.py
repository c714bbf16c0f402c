"""Reaching an MCP server: vetted addresses, HTTP within a budget, and JSON-RPC over each transport."""
