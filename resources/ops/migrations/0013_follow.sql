-- What comparisons of single units have met since their shard's verdict. `unit` is a digest of its first key. An empty
-- one says that only a comparison of the whole shard can tell what some change means.
CREATE TABLE IF NOT EXISTS notices (
  pair TEXT NOT NULL,
  table_name TEXT NOT NULL,
  shard TEXT NOT NULL,
  outcome TEXT NOT NULL,
  unit TEXT NOT NULL,
  count INTEGER NOT NULL,
  example TEXT,
  listed TEXT,  -- As in `differences`.
  seen_at INTEGER NOT NULL,
  PRIMARY KEY (pair, table_name, shard, outcome, unit)
) WITHOUT ROWID;

-- What the follower of a bucket last said of itself. It counts as dead after `expires_at`.
CREATE TABLE IF NOT EXISTS followers (
  bucket_id TEXT PRIMARY KEY,
  run_id TEXT NOT NULL,
  seen_at INTEGER NOT NULL,
  expires_at INTEGER NOT NULL,
  is_stopped INTEGER NOT NULL,
  lag_ms INTEGER NOT NULL,
  backlog INTEGER NOT NULL,
  events INTEGER NOT NULL,
  ignored INTEGER NOT NULL,
  problem TEXT,
  write_back_failure TEXT
) WITHOUT ROWID;

-- NULL for a holder that keeps its lease to the end. A follower's is 0, and 1 once another writer waits for it.
ALTER TABLE leases ADD COLUMN is_wanted INTEGER;
