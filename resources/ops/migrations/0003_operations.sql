-- A day's figures, which outlast the log objects and Dagster's history. `summary` is JSON and holds no user's text.
CREATE TABLE IF NOT EXISTS log_summaries (
  bucket_id TEXT NOT NULL,
  prefix TEXT NOT NULL,
  day TEXT NOT NULL,
  objects INTEGER NOT NULL,
  summary TEXT NOT NULL,
  PRIMARY KEY (bucket_id, prefix, day)
) WITHOUT ROWID;
