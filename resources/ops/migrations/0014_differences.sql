-- The first differences that a shard's last comparison found, as a JSON list. They have keys, and no other value.
CREATE TABLE IF NOT EXISTS differences (
  table_id TEXT NOT NULL,
  shard TEXT NOT NULL,
  compared_at INTEGER NOT NULL,
  listed TEXT NOT NULL,
  PRIMARY KEY (table_id, shard)
);

CREATE INDEX IF NOT EXISTS run_counts_by_table ON run_counts (table_id, written_at);
