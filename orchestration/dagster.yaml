# Edgekeeper copies this file into its home folder at each start, so edits to the copy are lost.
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
# Only its time limit ends a run whose whole server was killed.
run_monitoring:
  enabled: true
  poll_interval_seconds: 30
retention:
  schedule:
    purge_after_days: 14
  sensor:
    purge_after_days: 14
