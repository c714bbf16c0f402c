"""Backfill and reconcile on a real S3 server with a network's latency, beside tuned dlt."""
