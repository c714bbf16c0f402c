-- `pair` names one bucket together with one database. Times are epoch milliseconds; keys and rows are JSON arrays.

CREATE TABLE IF NOT EXISTS phases (
  pair TEXT NOT NULL,
  table_name TEXT NOT NULL,
  phase TEXT NOT NULL,
  since INTEGER NOT NULL,
  epoch TEXT NOT NULL,
  frozen_at INTEGER,
  PRIMARY KEY (pair, table_name)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS verdicts (
  pair TEXT NOT NULL,
  table_name TEXT NOT NULL,
  shard TEXT NOT NULL,
  run_id TEXT NOT NULL,
  compared_at INTEGER NOT NULL,
  source_count INTEGER NOT NULL,
  table_count INTEGER NOT NULL,
  outcomes TEXT NOT NULL,
  examples TEXT NOT NULL,
  listing TEXT NOT NULL,
  clean_since INTEGER,
  PRIMARY KEY (pair, table_name, shard)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS compared_days (
  epoch TEXT NOT NULL,
  table_name TEXT NOT NULL,
  day INTEGER NOT NULL,
  shard TEXT NOT NULL,
  PRIMARY KEY (epoch, table_name, day, shard)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS repairs (
  epoch TEXT NOT NULL,
  table_name TEXT NOT NULL,
  last_at INTEGER NOT NULL,
  PRIMARY KEY (epoch, table_name)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS leases (
  database_id TEXT NOT NULL,
  table_name TEXT NOT NULL,
  shard TEXT NOT NULL,
  token TEXT NOT NULL,
  purpose TEXT NOT NULL,
  process TEXT NOT NULL,
  expires_at INTEGER NOT NULL,
  PRIMARY KEY (database_id, table_name, shard)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS journal (
  run_id TEXT NOT NULL,
  step INTEGER NOT NULL,
  row_key TEXT NOT NULL,
  pair TEXT NOT NULL,
  table_name TEXT NOT NULL,
  epoch TEXT NOT NULL,
  owner TEXT,
  action TEXT NOT NULL,
  before_row TEXT,
  after_digest TEXT,
  was_authored INTEGER NOT NULL,
  state TEXT NOT NULL,
  written_at INTEGER NOT NULL,
  PRIMARY KEY (run_id, step, row_key)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS authored (
  pair TEXT NOT NULL,
  table_name TEXT NOT NULL,
  digest TEXT NOT NULL,
  shard TEXT NOT NULL,
  PRIMARY KEY (pair, table_name, digest)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS settlements (
  pair TEXT NOT NULL,
  table_name TEXT NOT NULL,
  conflict TEXT NOT NULL,
  settled_at INTEGER NOT NULL,
  PRIMARY KEY (pair, table_name, conflict)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS tombstones (
  bucket_id TEXT NOT NULL,
  account_digest TEXT NOT NULL,
  started_at INTEGER NOT NULL,
  finished_at INTEGER,
  remaining TEXT,
  PRIMARY KEY (bucket_id, account_digest)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS bookmarks (
  run_id TEXT NOT NULL,
  database_id TEXT NOT NULL,
  bookmark TEXT NOT NULL,
  taken_at INTEGER NOT NULL,
  PRIMARY KEY (run_id, database_id)
) WITHOUT ROWID;
