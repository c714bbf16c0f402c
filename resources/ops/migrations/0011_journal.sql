-- One request's writes to one table. All that its rows have in common is here, which keeps the journal small.
CREATE TABLE IF NOT EXISTS journal_requests (
  id INTEGER PRIMARY KEY,
  run_id TEXT NOT NULL,
  step INTEGER NOT NULL,
  pair TEXT NOT NULL,
  table_name TEXT NOT NULL,
  epoch TEXT NOT NULL,
  action TEXT NOT NULL,
  target TEXT NOT NULL,
  columns TEXT,  -- NULL for a request of version 0.1.
  caused_by INTEGER,
  state TEXT NOT NULL,
  written_at INTEGER NOT NULL
);
CREATE INDEX IF NOT EXISTS journal_requests_by_run ON journal_requests (run_id);

CREATE TABLE IF NOT EXISTS journal_rows (
  request INTEGER NOT NULL,
  row_key TEXT NOT NULL,
  shard TEXT,
  after_digest TEXT,
  owner TEXT,
  before_row TEXT,
  agreement TEXT,
  key_digest TEXT,  -- What the row's agreement is kept under, where that is not the digest of `row_key`.
  read_back_digest TEXT,
  state TEXT,  -- NULL if it is the request's.
  PRIMARY KEY (request, row_key)
) WITHOUT ROWID;

-- The rest of a `before_row` that is too long for one value.
CREATE TABLE IF NOT EXISTS journal_row_parts (
  request INTEGER NOT NULL,
  row_key TEXT NOT NULL,
  position INTEGER NOT NULL,
  text TEXT NOT NULL,
  PRIMARY KEY (request, row_key, position)
) WITHOUT ROWID;

INSERT OR IGNORE INTO journal_requests
SELECT -row_number() OVER (ORDER BY run_id, step, pair, table_name, action),
       run_id, step, pair, table_name, max(epoch), action, table_name, NULL, NULL, 'intended', max(written_at)
FROM journal GROUP BY run_id, step, pair, table_name, action;

-- A row that version 0.1 had inserted gets the agreement that says so.
INSERT OR IGNORE INTO journal_rows (request, row_key, after_digest, owner, before_row, agreement, state)
SELECT request.id, row_key, after_digest, owner, before_row, iif(was_authored, '?:?:o::0', NULL), journal.state
FROM journal_requests AS request JOIN journal USING (run_id, step, pair, table_name, action) WHERE request.id < 0;
