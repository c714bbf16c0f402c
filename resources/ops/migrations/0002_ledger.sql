-- The probe ledger. Times are epoch milliseconds by this database's clock.
-- What must change together is changed by a trigger, because only a single statement is atomic on D1.

-- A server's row is never deleted, so removing it and adding it again cannot get round the ten minutes between checks.
CREATE TABLE IF NOT EXISTS servers (
  id INTEGER PRIMARY KEY,
  url TEXT NOT NULL UNIQUE,
  host TEXT NOT NULL,
  state TEXT NOT NULL CHECK (state IN ('active', 'paused', 'opted_out', 'removed', 'delisted')),
  source TEXT NOT NULL CHECK (source IN ('operator', 'registry')),
  names TEXT NOT NULL DEFAULT '[]',
  maintainer TEXT,
  listed_at INTEGER NOT NULL,
  unlisted_at INTEGER,
  period_ms INTEGER NOT NULL,
  slot INTEGER NOT NULL,
  due_at INTEGER NOT NULL,
  requested_at INTEGER NOT NULL DEFAULT 0,
  retries INTEGER NOT NULL DEFAULT 0,
  checked_at INTEGER,
  status TEXT,
  tools_digest TEXT,
  toolset_fingerprint TEXT,
  schema_fingerprint TEXT,
  approved_at INTEGER,
  approved_tools_digest TEXT,
  approved_toolset_fingerprint TEXT,
  approved_schema_fingerprint TEXT
);
CREATE INDEX IF NOT EXISTS servers_by_host ON servers (host, state, due_at);

-- A claim walks `ready_at`, so that it reads a few rows however large the fleet is.
CREATE TABLE IF NOT EXISTS hosts (
  host TEXT PRIMARY KEY,
  ready_at INTEGER,
  postponed_until INTEGER NOT NULL DEFAULT 0
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS hosts_by_readiness ON hosts (ready_at);

CREATE TABLE IF NOT EXISTS opt_outs (
  target TEXT PRIMARY KEY,
  recorded_at INTEGER NOT NULL
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS rounds (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  dagster_run_id TEXT NOT NULL UNIQUE,
  started_at INTEGER NOT NULL,
  deadline_at INTEGER NOT NULL,
  requests INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE IF NOT EXISTS jobs (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  server_id INTEGER NOT NULL,
  host TEXT NOT NULL,
  round_id INTEGER NOT NULL,
  shard INTEGER NOT NULL,
  token TEXT NOT NULL,
  requested_at INTEGER NOT NULL,
  lease_until INTEGER NOT NULL,
  finished_at INTEGER,
  ending TEXT
);
CREATE UNIQUE INDEX IF NOT EXISTS one_open_job_per_server ON jobs (server_id) WHERE finished_at IS NULL;
CREATE UNIQUE INDEX IF NOT EXISTS one_open_job_per_host ON jobs (host) WHERE finished_at IS NULL;
CREATE INDEX IF NOT EXISTS jobs_by_token ON jobs (token);
CREATE INDEX IF NOT EXISTS jobs_by_time ON jobs (requested_at);
CREATE INDEX IF NOT EXISTS jobs_by_server ON jobs (server_id);

-- Rows of runs and attestations fill a page each. `job_id` is not their rowid, so that audits read only an index.
CREATE TABLE IF NOT EXISTS runs (
  job_id INTEGER NOT NULL UNIQUE REFERENCES jobs (id) ON DELETE CASCADE,
  run_id TEXT NOT NULL,
  recorded_at INTEGER NOT NULL,
  status TEXT NOT NULL,
  reason TEXT,
  is_our_fault INTEGER NOT NULL,
  duration_ms INTEGER NOT NULL,
  postpone_ms INTEGER,
  protocol_revision TEXT,
  transport TEXT,
  tools_digest TEXT,
  toolset_fingerprint TEXT,
  schema_fingerprint TEXT,
  assertions TEXT NOT NULL
);

CREATE TABLE IF NOT EXISTS attestations (
  job_id INTEGER NOT NULL UNIQUE REFERENCES runs (job_id) ON DELETE CASCADE,
  key_id TEXT,
  unsigned_reason TEXT,
  envelope TEXT,
  CHECK ((envelope IS NULL) = (key_id IS NULL) AND (envelope IS NULL) <> (unsigned_reason IS NULL))
);
CREATE INDEX IF NOT EXISTS attestations_with_key ON attestations (job_id, key_id);

CREATE TABLE IF NOT EXISTS tool_lists (
  digest TEXT NOT NULL,
  part INTEGER NOT NULL,
  stored_at INTEGER NOT NULL,
  text TEXT NOT NULL,
  PRIMARY KEY (digest, part)
);

CREATE TABLE IF NOT EXISTS tool_changes (
  job_id INTEGER PRIMARY KEY,
  server_id INTEGER NOT NULL,
  seen_at INTEGER NOT NULL,
  digest_before TEXT NOT NULL,
  digest_after TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS tool_changes_by_server ON tool_changes (server_id);

CREATE TRIGGER IF NOT EXISTS new_server_readies_host AFTER INSERT ON servers
BEGIN
  INSERT INTO hosts (host) SELECT NEW.host WHERE NOT EXISTS (SELECT 1 FROM hosts WHERE host = NEW.host);
  UPDATE hosts
  SET ready_at = max(postponed_until, (SELECT min(due_at) FROM servers WHERE host = NEW.host AND state = 'active'))
  WHERE host = NEW.host;
END;

CREATE TRIGGER IF NOT EXISTS changed_server_readies_host AFTER UPDATE OF state, due_at ON servers
WHEN NEW.state <> OLD.state OR NEW.due_at <> OLD.due_at
BEGIN
  UPDATE hosts
  SET ready_at = max(postponed_until, (SELECT min(due_at) FROM servers WHERE host = NEW.host AND state = 'active'))
  WHERE host = NEW.host;
END;

-- The next slot is the first one at least half a period, and at least ten minutes, away.
CREATE TRIGGER IF NOT EXISTS claim_moves_due_time AFTER INSERT ON jobs
BEGIN
  UPDATE servers
  SET requested_at = NEW.requested_at,
      due_at = NEW.requested_at + max(period_ms / 2, 600000)
        + ((slot - NEW.requested_at - max(period_ms / 2, 600000)) % period_ms + period_ms) % period_ms
  WHERE id = NEW.server_id;
END;

-- A job that told us nothing about its server is tried again after ten minutes, three times at most.
CREATE TRIGGER IF NOT EXISTS ending_gives_slot_back AFTER UPDATE OF finished_at ON jobs
WHEN OLD.finished_at IS NULL AND NEW.finished_at IS NOT NULL
BEGIN
  UPDATE servers
  SET retries = iif(retries < 3, retries + 1, 0), due_at = iif(retries < 3, requested_at + 600000, due_at)
  WHERE id = NEW.server_id AND NOT EXISTS (SELECT 1 FROM runs WHERE job_id = NEW.id AND NOT is_our_fault);
END;

CREATE TRIGGER IF NOT EXISTS run_updates_server AFTER INSERT ON runs
WHEN NOT NEW.is_our_fault
BEGIN
  INSERT INTO tool_changes (job_id, server_id, seen_at, digest_before, digest_after)
  SELECT NEW.job_id, id, NEW.recorded_at, tools_digest, NEW.tools_digest FROM servers
  WHERE id = (SELECT server_id FROM jobs WHERE id = NEW.job_id) AND tools_digest <> NEW.tools_digest;
  UPDATE servers
  SET checked_at = NEW.recorded_at, status = NEW.status, retries = 0,
      tools_digest = coalesce(NEW.tools_digest, tools_digest),
      toolset_fingerprint = iif(NEW.tools_digest IS NULL, toolset_fingerprint, NEW.toolset_fingerprint),
      schema_fingerprint = iif(NEW.tools_digest IS NULL, schema_fingerprint, NEW.schema_fingerprint)
  WHERE id = (SELECT server_id FROM jobs WHERE id = NEW.job_id);
END;

CREATE TRIGGER IF NOT EXISTS run_postpones_host AFTER INSERT ON runs
WHEN NEW.postpone_ms IS NOT NULL
BEGIN
  UPDATE hosts
  SET postponed_until = NEW.recorded_at + NEW.postpone_ms, ready_at = max(ready_at, NEW.recorded_at + NEW.postpone_ms)
  WHERE host = (SELECT host FROM jobs WHERE id = NEW.job_id);
END;

CREATE TRIGGER IF NOT EXISTS opt_out_stops_checks AFTER INSERT ON opt_outs
BEGIN
  UPDATE servers SET state = 'opted_out', unlisted_at = NEW.recorded_at
  WHERE (url = NEW.target OR host = NEW.target) AND state = 'active';
END;
