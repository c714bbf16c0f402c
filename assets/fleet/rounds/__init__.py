"""A round of checks: how many it can make, how it is split into shards, and what a shard does."""
