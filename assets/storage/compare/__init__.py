"""Reads both sides and gives findings. Nothing here writes to a database or a store."""
