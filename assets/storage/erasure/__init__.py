"""Removing one account for good. Start at `erase.erase`."""
