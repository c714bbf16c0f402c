-- The objects that write-back and its undo have replaced. `text` is JSON, and a long one takes several positions.
CREATE TABLE IF NOT EXISTS journal_objects (
  run_id TEXT NOT NULL,
  step INTEGER NOT NULL,
  object_key TEXT NOT NULL,
  position INTEGER NOT NULL,
  text TEXT NOT NULL,
  is_searchable INTEGER NOT NULL,
  pair TEXT NOT NULL,
  table_name TEXT NOT NULL,
  before_digest TEXT NOT NULL,
  after_digest TEXT NOT NULL,
  etag TEXT,
  state TEXT NOT NULL,
  written_at INTEGER NOT NULL,
  PRIMARY KEY (run_id, step, object_key, position)
);
CREATE INDEX IF NOT EXISTS journal_objects_by_key ON journal_objects (object_key, written_at);

-- The migration before this one has copied it.
DROP TABLE IF EXISTS journal;
