-- What earlier comparisons saw of a row's source in a KV namespace. `difference` is a digest of a difference that waits
-- for a second look, and `seen_at` is when it was first seen. `expires_at` is when its keys go by themselves.
CREATE TABLE IF NOT EXISTS sightings (
  table_id TEXT NOT NULL,
  shard TEXT NOT NULL,
  key_digest TEXT NOT NULL,
  difference TEXT,
  seen_at INTEGER,
  expires_at INTEGER,
  PRIMARY KEY (table_id, shard, key_digest)
) WITHOUT ROWID;

CREATE INDEX IF NOT EXISTS sightings_by_time ON sightings (table_id, seen_at) WHERE seen_at IS NOT NULL;
