"""The fleet's Dagster jobs: a round of checks, and a test of the round's executor."""
