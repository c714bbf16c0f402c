-- Own servers, health and alerts. `assets/fleet/ledger/opening.py` fills these in from the runs of an earlier release.

ALTER TABLE servers ADD COLUMN is_own INTEGER NOT NULL DEFAULT 0;
ALTER TABLE servers ADD COLUMN is_public INTEGER NOT NULL DEFAULT 1;
-- A digest of the machine and folder whose edgekeeper.toml declared an own server.
ALTER TABLE servers ADD COLUMN declared_in TEXT;
ALTER TABLE servers ADD COLUMN has_headers INTEGER NOT NULL DEFAULT 0;
ALTER TABLE servers ADD COLUMN timeout_ms INTEGER;
-- What the latest run found: up, down or unknown, and in words what was in the way.
ALTER TABLE servers ADD COLUMN health TEXT;
ALTER TABLE servers ADD COLUMN problem TEXT;
ALTER TABLE servers ADD COLUMN certificate_expires_at INTEGER;
ALTER TABLE servers ADD COLUMN tools_seen_at INTEGER;
ALTER TABLE servers ADD COLUMN drifted_at INTEGER;
-- JSON lists of hygiene hits: those last seen, and those accepted with the baseline.
ALTER TABLE servers ADD COLUMN hygiene TEXT NOT NULL DEFAULT '[]';
ALTER TABLE servers ADD COLUMN approved_hygiene TEXT NOT NULL DEFAULT '[]';
CREATE INDEX IF NOT EXISTS own_servers ON servers (id) WHERE is_own;
CREATE INDEX IF NOT EXISTS watched_servers ON servers (id)
WHERE is_own OR maintainer IS NOT NULL OR approved_at IS NOT NULL;
CREATE INDEX IF NOT EXISTS servers_without_health ON servers (id) WHERE checked_at IS NOT NULL AND health IS NULL;

-- The least time since the server's previous job that the claim allowed.
ALTER TABLE jobs ADD COLUMN min_gap_ms INTEGER NOT NULL DEFAULT 600000;

ALTER TABLE runs ADD COLUMN health TEXT;
ALTER TABLE runs ADD COLUMN problem TEXT;
ALTER TABLE runs ADD COLUMN latency_ms INTEGER;
ALTER TABLE runs ADD COLUMN certificate_expires_at INTEGER;
ALTER TABLE runs ADD COLUMN hygiene TEXT;
-- How long this server alone asked to be left. `postpone_ms` is for its whole host.
ALTER TABLE runs ADD COLUMN defer_ms INTEGER;
-- The approved list's digest, if this run's list has another digest and the same meaning.
ALTER TABLE runs ADD COLUMN same_as_digest TEXT;

-- A small row for each run of a server's last day that found it up or down. Inserting one updates the next two tables.
CREATE TABLE IF NOT EXISTS samples (
  server_id INTEGER NOT NULL,
  checked_at INTEGER NOT NULL,
  is_up INTEGER NOT NULL,
  latency_ms INTEGER,
  problem TEXT,
  PRIMARY KEY (server_id, checked_at)
) WITHOUT ROWID;

-- `day` counts UTC days from 1970. `latencies` is a JSON object: how many runs took each number of milliseconds.
CREATE TABLE IF NOT EXISTS daily_health (
  server_id INTEGER NOT NULL,
  day INTEGER NOT NULL,
  up INTEGER NOT NULL DEFAULT 0,
  down INTEGER NOT NULL DEFAULT 0,
  latencies TEXT NOT NULL DEFAULT '{}',
  PRIMARY KEY (server_id, day)
) WITHOUT ROWID;

-- One that has ended without `has_recovered` ended because its server left the fleet.
CREATE TABLE IF NOT EXISTS incidents (
  server_id INTEGER NOT NULL,
  started_at INTEGER NOT NULL,
  ended_at INTEGER,
  has_recovered INTEGER NOT NULL DEFAULT 0,
  was_up INTEGER NOT NULL,
  reason TEXT NOT NULL,
  PRIMARY KEY (server_id, started_at)
) WITHOUT ROWID;
CREATE UNIQUE INDEX IF NOT EXISTS one_open_incident_per_server ON incidents (server_id) WHERE ended_at IS NULL;

-- Most of the servers that were checked from `started_at` to `failing_until` went down.
CREATE TABLE IF NOT EXISTS mass_failures (
  started_at INTEGER PRIMARY KEY,
  failing_until INTEGER NOT NULL,
  ended_at INTEGER,
  failed_hosts INTEGER NOT NULL,
  checked_hosts INTEGER NOT NULL
);
CREATE UNIQUE INDEX IF NOT EXISTS one_open_mass_failure ON mass_failures (ended_at IS NULL) WHERE ended_at IS NULL;

-- What each destination is to be told, or was. `occasion` tells two alerts of one kind apart. Server 0 is the fleet.
CREATE TABLE IF NOT EXISTS server_alerts (
  destination TEXT NOT NULL,
  server_id INTEGER NOT NULL,
  kind TEXT NOT NULL,
  occasion TEXT NOT NULL,
  raised_at INTEGER NOT NULL,
  subject TEXT NOT NULL,
  text TEXT NOT NULL,
  token TEXT,
  lease_until INTEGER NOT NULL DEFAULT 0,
  sent_at INTEGER,
  UNIQUE (server_id, kind, occasion, destination)
);
CREATE INDEX IF NOT EXISTS unsent_server_alerts ON server_alerts (destination) WHERE sent_at IS NULL;
