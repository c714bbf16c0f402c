"""Benchmarks of the probe half. Each module runs alone: `python -m benchmarks.probes.proof`."""
