-- The first differences that a shard's last comparison found, as a JSON list. They have keys, and no other value.
CREATE TABLE IF NOT EXISTS differences (
  table_id TEXT NOT NULL,
  shard TEXT NOT NULL,
  compared_at INTEGER NOT NULL,
  listed TEXT NOT NULL,
  PRIMARY KEY (table_id, shard)
);

CREATE INDEX IF NOT EXISTS run_counts_by_table ON run_counts (table_id, written_at);

-- One row for each change that a run has made, or meant to make.
CREATE VIEW IF NOT EXISTS journal AS
SELECT run_id, pair, table_name, action, row_key, shard, coalesce(entry.state, request.state) AS state, written_at
FROM journal_requests AS request JOIN journal_rows AS entry ON entry.request = request.id;
