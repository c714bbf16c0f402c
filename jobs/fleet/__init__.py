"""Probe rounds: planning one, working a shard of it, and the model of how fast a queue would do the same."""
