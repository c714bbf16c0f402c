"""Applying changes as they happen. `loop.py` pulls events, and `follower.py` hands their keys to the engine."""
