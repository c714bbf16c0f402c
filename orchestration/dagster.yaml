# Edgekeeper writes this into its home folder at each start, so edits to the copy are lost.
telemetry:
  enabled: false
nux:
  enabled: false
run_queue:
  dequeue_interval_seconds: 1
concurrency:
  runs:
    tag_concurrency_limits:
      # A backfill can take every core, and probes must not wait behind several.
      - { key: edgekeeper/half, value: storage, limit: 1 }
# Enforces each job's time limit.
run_monitoring:
  enabled: true
  poll_interval_seconds: 30
# Steps print nothing, and capturing that would cost each of them two processes and three files.
compute_logs:
  module: resources.dagster_internals
  class: NoOpComputeLogManager
# Or each shard's process would print a line of debugging. A run's events are all recorded still.
python_logs:
  python_log_level: INFO
retention:
  schedule:
    purge_after_days: 14
  sensor:
    purge_after_days: { skipped: 1, success: 14, failure: 14 }
