"""The ledger, the fleet's tables in `ops`: which servers are due, who is checking them, and what was found.

As in the tables' names, a job here is a probe job (one shard's hold on one server) and a run is a probe run (the
recorded result). Dagster's are always called so, as in `dagster_run_id`.
"""
