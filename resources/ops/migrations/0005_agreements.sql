-- `table_id` is a digest of a `pair` and a table's name, which keeps the largest tables here small.

-- What `ops` knows of the table's record in `_edgekeeper`, and of the table's past.
CREATE TABLE IF NOT EXISTS tracked_tables (
  table_id TEXT PRIMARY KEY,
  token TEXT NOT NULL,
  sent INTEGER NOT NULL,
  confirmed INTEGER NOT NULL,
  kind TEXT NOT NULL,
  layout TEXT NOT NULL,
  is_filled INTEGER NOT NULL,
  has_prior_rows INTEGER NOT NULL,
  is_held INTEGER NOT NULL,
  agreed_at INTEGER
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS agreements (
  table_id TEXT NOT NULL,
  shard TEXT NOT NULL,
  key_digest TEXT NOT NULL,
  agreed TEXT NOT NULL,
  intent TEXT NOT NULL,
  PRIMARY KEY (table_id, shard, key_digest)
) WITHOUT ROWID;

-- Shards whose agreements are incomplete until the next run that writes has compared them.
CREATE TABLE IF NOT EXISTS adoptions (
  table_id TEXT NOT NULL,
  shard TEXT NOT NULL,
  cause TEXT NOT NULL,
  PRIMARY KEY (table_id, shard)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS refusals (
  table_id TEXT NOT NULL,
  shard TEXT NOT NULL,
  change_id TEXT NOT NULL,
  cause TEXT NOT NULL,
  PRIMARY KEY (table_id, shard, change_id)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS brake_counts (
  table_id TEXT NOT NULL,
  written_at INTEGER NOT NULL,
  run_id TEXT NOT NULL,
  step INTEGER NOT NULL,
  counted INTEGER NOT NULL,
  PRIMARY KEY (table_id, written_at, run_id, step)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS run_counts (
  run_id TEXT NOT NULL,
  table_id TEXT NOT NULL,
  written_at INTEGER NOT NULL,
  inserted INTEGER NOT NULL,
  updated INTEGER NOT NULL,
  deleted INTEGER NOT NULL,
  cascaded INTEGER NOT NULL,
  PRIMARY KEY (run_id, table_id)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS housekeeping_times (at INTEGER PRIMARY KEY);

ALTER TABLE verdicts ADD COLUMN coverage TEXT;
ALTER TABLE verdicts ADD COLUMN problem TEXT;
ALTER TABLE repairs ADD COLUMN example TEXT;
