"""The ledger's figures over a window of time, as text, JSON and one page."""
