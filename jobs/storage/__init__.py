"""Backfill and reconcile, and the jobs by which an operator steers a migration."""
