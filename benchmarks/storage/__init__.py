"""Backfill and reconcile, beside other tools and bare scripts that do the same work."""
