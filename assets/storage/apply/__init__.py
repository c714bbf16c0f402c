"""Writes a set of changes: under a lease, journal first, and only to rows that are still as they were read."""
