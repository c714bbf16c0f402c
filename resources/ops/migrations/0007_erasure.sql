-- What an unfinished erasure has learnt from objects and rows that it may since have deleted: row keys, and ids that
-- lead to more. They go when it finishes.
CREATE TABLE IF NOT EXISTS erasure_ids (
  bucket_id TEXT NOT NULL,
  account_digest TEXT NOT NULL,
  name TEXT NOT NULL,
  value TEXT NOT NULL,
  PRIMARY KEY (bucket_id, account_digest, name, value)
) WITHOUT ROWID;

-- Each row lets the launchpad confirm one erasure, for an hour.
CREATE TABLE IF NOT EXISTS erasure_previews (
  bucket_id TEXT NOT NULL,
  account_digest TEXT NOT NULL,
  previewed_at INTEGER NOT NULL,
  PRIMARY KEY (bucket_id, account_digest)
) WITHOUT ROWID;
