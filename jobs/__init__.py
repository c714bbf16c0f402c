"""What runs: backfill, reconcile, the probe round, erasure and housekeeping."""
