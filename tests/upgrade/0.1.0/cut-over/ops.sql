BEGIN TRANSACTION;
CREATE TABLE attestations (
  job_id INTEGER NOT NULL UNIQUE REFERENCES runs (job_id) ON DELETE CASCADE,
  key_id TEXT,
  unsigned_reason TEXT,
  envelope TEXT,
  CHECK ((envelope IS NULL) = (key_id IS NULL) AND (envelope IS NULL) <> (unsigned_reason IS NULL))
);
CREATE TABLE authored (
  pair TEXT NOT NULL,
  table_name TEXT NOT NULL,
  digest TEXT NOT NULL,
  shard TEXT NOT NULL,
  PRIMARY KEY (pair, table_name, digest)
) WITHOUT ROWID;
CREATE TABLE bookmarks (
  run_id TEXT NOT NULL,
  database_id TEXT NOT NULL,
  bookmark TEXT NOT NULL,
  taken_at INTEGER NOT NULL,
  PRIMARY KEY (run_id, database_id)
) WITHOUT ROWID;
CREATE TABLE compared_days (
  epoch TEXT NOT NULL,
  table_name TEXT NOT NULL,
  day INTEGER NOT NULL,
  shard TEXT NOT NULL,
  PRIMARY KEY (epoch, table_name, day, shard)
) WITHOUT ROWID;
INSERT INTO "compared_days" VALUES('53e66aacb91f4be4812a0910970c0a6d','customers',20822,'0');
INSERT INTO "compared_days" VALUES('53e66aacb91f4be4812a0910970c0a6d','customers',20822,'1');
INSERT INTO "compared_days" VALUES('53e66aacb91f4be4812a0910970c0a6d','customers',20822,'2');
INSERT INTO "compared_days" VALUES('53e66aacb91f4be4812a0910970c0a6d','customers',20822,'3');
INSERT INTO "compared_days" VALUES('53e66aacb91f4be4812a0910970c0a6d','customers',20822,'4');
INSERT INTO "compared_days" VALUES('53e66aacb91f4be4812a0910970c0a6d','customers',20822,'5');
INSERT INTO "compared_days" VALUES('53e66aacb91f4be4812a0910970c0a6d','customers',20822,'6');
INSERT INTO "compared_days" VALUES('53e66aacb91f4be4812a0910970c0a6d','customers',20822,'7');
INSERT INTO "compared_days" VALUES('53e66aacb91f4be4812a0910970c0a6d','customers',20822,'8');
INSERT INTO "compared_days" VALUES('53e66aacb91f4be4812a0910970c0a6d','customers',20822,'9');
INSERT INTO "compared_days" VALUES('53e66aacb91f4be4812a0910970c0a6d','customers',20822,'a');
INSERT INTO "compared_days" VALUES('53e66aacb91f4be4812a0910970c0a6d','customers',20822,'b');
INSERT INTO "compared_days" VALUES('53e66aacb91f4be4812a0910970c0a6d','customers',20822,'c');
INSERT INTO "compared_days" VALUES('53e66aacb91f4be4812a0910970c0a6d','customers',20822,'d');
INSERT INTO "compared_days" VALUES('53e66aacb91f4be4812a0910970c0a6d','customers',20822,'e');
INSERT INTO "compared_days" VALUES('53e66aacb91f4be4812a0910970c0a6d','customers',20822,'f');
INSERT INTO "compared_days" VALUES('53e66aacb91f4be4812a0910970c0a6d','customers',20822,'other');
INSERT INTO "compared_days" VALUES('53e66aacb91f4be4812a0910970c0a6d','orders',20822,'0');
INSERT INTO "compared_days" VALUES('53e66aacb91f4be4812a0910970c0a6d','orders',20822,'1');
INSERT INTO "compared_days" VALUES('53e66aacb91f4be4812a0910970c0a6d','orders',20822,'2');
INSERT INTO "compared_days" VALUES('53e66aacb91f4be4812a0910970c0a6d','orders',20822,'3');
INSERT INTO "compared_days" VALUES('53e66aacb91f4be4812a0910970c0a6d','orders',20822,'4');
INSERT INTO "compared_days" VALUES('53e66aacb91f4be4812a0910970c0a6d','orders',20822,'5');
INSERT INTO "compared_days" VALUES('53e66aacb91f4be4812a0910970c0a6d','orders',20822,'6');
INSERT INTO "compared_days" VALUES('53e66aacb91f4be4812a0910970c0a6d','orders',20822,'7');
INSERT INTO "compared_days" VALUES('53e66aacb91f4be4812a0910970c0a6d','orders',20822,'8');
INSERT INTO "compared_days" VALUES('53e66aacb91f4be4812a0910970c0a6d','orders',20822,'9');
INSERT INTO "compared_days" VALUES('53e66aacb91f4be4812a0910970c0a6d','orders',20822,'a');
INSERT INTO "compared_days" VALUES('53e66aacb91f4be4812a0910970c0a6d','orders',20822,'b');
INSERT INTO "compared_days" VALUES('53e66aacb91f4be4812a0910970c0a6d','orders',20822,'c');
INSERT INTO "compared_days" VALUES('53e66aacb91f4be4812a0910970c0a6d','orders',20822,'d');
INSERT INTO "compared_days" VALUES('53e66aacb91f4be4812a0910970c0a6d','orders',20822,'e');
INSERT INTO "compared_days" VALUES('53e66aacb91f4be4812a0910970c0a6d','orders',20822,'f');
INSERT INTO "compared_days" VALUES('53e66aacb91f4be4812a0910970c0a6d','orders',20822,'other');
CREATE TABLE edgekeeper_migrations (name TEXT PRIMARY KEY);
INSERT INTO "edgekeeper_migrations" VALUES('0001_storage');
INSERT INTO "edgekeeper_migrations" VALUES('0002_ledger');
INSERT INTO "edgekeeper_migrations" VALUES('0003_operations');
INSERT INTO "edgekeeper_migrations" VALUES('0004_mining');
CREATE TABLE hosts (
  host TEXT PRIMARY KEY,
  ready_at INTEGER,
  postponed_until INTEGER NOT NULL DEFAULT 0
) WITHOUT ROWID;
CREATE TABLE jobs (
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
CREATE TABLE journal (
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
INSERT INTO "journal" VALUES('304a559d-3437-4ff2-a135-d38df96d45e2',1799062658318,'["o1"]','3675fda386928ad76666234f','orders','53e66aacb91f4be4812a0910970c0a6d',NULL,'update','["o1",100]','db2b3526b07a7ad3d18ae375',0,'applied',1799062658318);
INSERT INTO "journal" VALUES('304a559d-3437-4ff2-a135-d38df96d45e2',1799062658323,'["o6"]','3675fda386928ad76666234f','orders','53e66aacb91f4be4812a0910970c0a6d',NULL,'insert',NULL,'8d5d9369a3315561f26ec496',0,'applied',1799062658323);
INSERT INTO "journal" VALUES('304a559d-3437-4ff2-a135-d38df96d45e2',1799062658328,'["o4"]','3675fda386928ad76666234f','orders','53e66aacb91f4be4812a0910970c0a6d',NULL,'delete','["o4",400]',NULL,0,'applied',1799062658328);
INSERT INTO "journal" VALUES('304a559d-3437-4ff2-a135-d38df96d45e2',1799062658328,'["o5"]','3675fda386928ad76666234f','orders','53e66aacb91f4be4812a0910970c0a6d',NULL,'delete','["o5",500]',NULL,0,'applied',1799062658328);
INSERT INTO "journal" VALUES('e9a2ed7a-8278-4320-8566-4293a5a53969',1799062654775,'["c1"]','3675fda386928ad76666234f','customers','ff970ba8c09d452883c38d175d1b30ea',NULL,'insert',NULL,'e01871218fec101dd0587116',0,'applied',1799062654775);
INSERT INTO "journal" VALUES('e9a2ed7a-8278-4320-8566-4293a5a53969',1799062654775,'["c2"]','3675fda386928ad76666234f','customers','ff970ba8c09d452883c38d175d1b30ea',NULL,'insert',NULL,'c423c367e90eeece7fe7d548',0,'applied',1799062654775);
INSERT INTO "journal" VALUES('e9a2ed7a-8278-4320-8566-4293a5a53969',1799062654775,'["c3"]','3675fda386928ad76666234f','customers','ff970ba8c09d452883c38d175d1b30ea',NULL,'insert',NULL,'50dec866d6fe33c60ff509f3',0,'applied',1799062654775);
INSERT INTO "journal" VALUES('e9a2ed7a-8278-4320-8566-4293a5a53969',1799062654775,'["c4"]','3675fda386928ad76666234f','customers','ff970ba8c09d452883c38d175d1b30ea',NULL,'insert',NULL,'6dbbe19cb05b7a1e7d37ad22',0,'applied',1799062654775);
INSERT INTO "journal" VALUES('e9a2ed7a-8278-4320-8566-4293a5a53969',1799062654775,'["c5"]','3675fda386928ad76666234f','customers','ff970ba8c09d452883c38d175d1b30ea',NULL,'insert',NULL,'e3bb4b7169e701979a929dad',0,'applied',1799062654775);
INSERT INTO "journal" VALUES('e9a2ed7a-8278-4320-8566-4293a5a53969',1799062654780,'["o1"]','3675fda386928ad76666234f','orders','ff970ba8c09d452883c38d175d1b30ea',NULL,'insert',NULL,'a3cb97bb50b89ca8b031ea0c',0,'applied',1799062654780);
INSERT INTO "journal" VALUES('e9a2ed7a-8278-4320-8566-4293a5a53969',1799062654780,'["o2"]','3675fda386928ad76666234f','orders','ff970ba8c09d452883c38d175d1b30ea',NULL,'insert',NULL,'3ad00ba2a34f569561b5d142',0,'applied',1799062654780);
INSERT INTO "journal" VALUES('e9a2ed7a-8278-4320-8566-4293a5a53969',1799062654780,'["o3"]','3675fda386928ad76666234f','orders','ff970ba8c09d452883c38d175d1b30ea',NULL,'insert',NULL,'f3e5545ed64a1ac7924d6fa9',0,'applied',1799062654780);
INSERT INTO "journal" VALUES('e9a2ed7a-8278-4320-8566-4293a5a53969',1799062654780,'["o4"]','3675fda386928ad76666234f','orders','ff970ba8c09d452883c38d175d1b30ea',NULL,'insert',NULL,'f6b44a7e64c9c418cabd78f1',0,'applied',1799062654780);
INSERT INTO "journal" VALUES('e9a2ed7a-8278-4320-8566-4293a5a53969',1799062654780,'["o5"]','3675fda386928ad76666234f','orders','ff970ba8c09d452883c38d175d1b30ea',NULL,'insert',NULL,'28fe6a29ef9851ff80a1e06d',0,'applied',1799062654780);
CREATE TABLE leases (
  database_id TEXT NOT NULL,
  table_name TEXT NOT NULL,
  shard TEXT NOT NULL,
  token TEXT NOT NULL,
  purpose TEXT NOT NULL,
  process TEXT NOT NULL,
  expires_at INTEGER NOT NULL,
  PRIMARY KEY (database_id, table_name, shard)
) WITHOUT ROWID;
CREATE TABLE log_summaries (
  bucket_id TEXT NOT NULL,
  prefix TEXT NOT NULL,
  day TEXT NOT NULL,
  objects INTEGER NOT NULL,
  summary TEXT NOT NULL,
  PRIMARY KEY (bucket_id, prefix, day)
) WITHOUT ROWID;
CREATE TABLE mining_announcements (
  pair TEXT NOT NULL,
  item TEXT NOT NULL,
  account_digest TEXT NOT NULL,
  announcement TEXT NOT NULL,
  posted_at INTEGER,
  PRIMARY KEY (pair, item)
) WITHOUT ROWID;
CREATE TABLE opt_outs (
  target TEXT PRIMARY KEY,
  recorded_at INTEGER NOT NULL
) WITHOUT ROWID;
CREATE TABLE phases (
  pair TEXT NOT NULL,
  table_name TEXT NOT NULL,
  phase TEXT NOT NULL,
  since INTEGER NOT NULL,
  epoch TEXT NOT NULL,
  frozen_at INTEGER,
  PRIMARY KEY (pair, table_name)
) WITHOUT ROWID;
INSERT INTO "phases" VALUES('3675fda386928ad76666234f','customers','cut-over',1799062659697,'ec5e698754614b5bb9a1b24790663953',1799062659698);
INSERT INTO "phases" VALUES('3675fda386928ad76666234f','orders','dual-write',1799062655988,'53e66aacb91f4be4812a0910970c0a6d',NULL);
CREATE TABLE repairs (
  epoch TEXT NOT NULL,
  table_name TEXT NOT NULL,
  last_at INTEGER NOT NULL,
  PRIMARY KEY (epoch, table_name)
) WITHOUT ROWID;
INSERT INTO "repairs" VALUES('53e66aacb91f4be4812a0910970c0a6d','orders',1799062658328);
CREATE TABLE rounds (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  dagster_run_id TEXT NOT NULL UNIQUE,
  started_at INTEGER NOT NULL,
  deadline_at INTEGER NOT NULL,
  requests INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE runs (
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
CREATE TABLE servers (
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
CREATE TABLE settlements (
  pair TEXT NOT NULL,
  table_name TEXT NOT NULL,
  conflict TEXT NOT NULL,
  settled_at INTEGER NOT NULL,
  PRIMARY KEY (pair, table_name, conflict)
) WITHOUT ROWID;
INSERT INTO "settlements" VALUES('3675fda386928ad76666234f','customers','df806b9ae1d2',1799062657102);
CREATE TABLE tombstones (
  bucket_id TEXT NOT NULL,
  account_digest TEXT NOT NULL,
  started_at INTEGER NOT NULL,
  finished_at INTEGER,
  remaining TEXT,
  PRIMARY KEY (bucket_id, account_digest)
) WITHOUT ROWID;
CREATE TABLE tool_changes (
  job_id INTEGER PRIMARY KEY,
  server_id INTEGER NOT NULL,
  seen_at INTEGER NOT NULL,
  digest_before TEXT NOT NULL,
  digest_after TEXT NOT NULL
);
CREATE TABLE tool_lists (
  digest TEXT NOT NULL,
  part INTEGER NOT NULL,
  stored_at INTEGER NOT NULL,
  text TEXT NOT NULL,
  PRIMARY KEY (digest, part)
);
CREATE TABLE verdicts (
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
INSERT INTO "verdicts" VALUES('3675fda386928ad76666234f','customers','0','3d7c0d8e-468a-4830-9427-42d62611c6a2',1799062661015,0,0,'{}','[]','0',1799062654764);
INSERT INTO "verdicts" VALUES('3675fda386928ad76666234f','customers','1','3d7c0d8e-468a-4830-9427-42d62611c6a2',1799062661015,1,1,'{"expected":1}','[{"outcome":"expected","row":"c1","object":"customers/c1.json","reason":"the object is frozen"}]','ab91ad194e366411',1799062657093);
INSERT INTO "verdicts" VALUES('3675fda386928ad76666234f','customers','2','3d7c0d8e-468a-4830-9427-42d62611c6a2',1799062661015,1,1,'{"same":1}','[]','c26d9b231191dcee',1799062654764);
INSERT INTO "verdicts" VALUES('3675fda386928ad76666234f','customers','3','3d7c0d8e-468a-4830-9427-42d62611c6a2',1799062661015,0,0,'{}','[]','0',1799062654764);
INSERT INTO "verdicts" VALUES('3675fda386928ad76666234f','customers','4','3d7c0d8e-468a-4830-9427-42d62611c6a2',1799062661015,0,1,'{"expected":1}','[{"outcome":"expected","row":"c7","object":"","reason":"only in D1, which holds state that R2 lacks"}]','0',1799062654764);
INSERT INTO "verdicts" VALUES('3675fda386928ad76666234f','customers','5','3d7c0d8e-468a-4830-9427-42d62611c6a2',1799062661015,0,0,'{}','[]','0',1799062654764);
INSERT INTO "verdicts" VALUES('3675fda386928ad76666234f','customers','6','3d7c0d8e-468a-4830-9427-42d62611c6a2',1799062661015,0,0,'{}','[]','0',1799062654764);
INSERT INTO "verdicts" VALUES('3675fda386928ad76666234f','customers','7','3d7c0d8e-468a-4830-9427-42d62611c6a2',1799062661015,0,0,'{}','[]','0',1799062654764);
INSERT INTO "verdicts" VALUES('3675fda386928ad76666234f','customers','8','3d7c0d8e-468a-4830-9427-42d62611c6a2',1799062661015,1,1,'{"same":1}','[]','368b3ab881aa931f',1799062657093);
INSERT INTO "verdicts" VALUES('3675fda386928ad76666234f','customers','9','3d7c0d8e-468a-4830-9427-42d62611c6a2',1799062661015,0,0,'{}','[]','0',1799062654764);
INSERT INTO "verdicts" VALUES('3675fda386928ad76666234f','customers','a','3d7c0d8e-468a-4830-9427-42d62611c6a2',1799062661015,0,0,'{}','[]','0',1799062654764);
INSERT INTO "verdicts" VALUES('3675fda386928ad76666234f','customers','b','3d7c0d8e-468a-4830-9427-42d62611c6a2',1799062661015,1,1,'{"expected":1}','[{"outcome":"expected","row":"c2","object":"customers/c2.json","reason":"the object is frozen"}]','f85281ddd1b0d8de',1799062657093);
INSERT INTO "verdicts" VALUES('3675fda386928ad76666234f','customers','c','3d7c0d8e-468a-4830-9427-42d62611c6a2',1799062661015,0,0,'{}','[]','0',1799062654764);
INSERT INTO "verdicts" VALUES('3675fda386928ad76666234f','customers','d','3d7c0d8e-468a-4830-9427-42d62611c6a2',1799062661015,1,1,'{"expected":1}','[{"outcome":"expected","row":"c3","object":"customers/c3.json","reason":"the object is frozen"}]','72ddaa155dcc573e',1799062657093);
INSERT INTO "verdicts" VALUES('3675fda386928ad76666234f','customers','e','3d7c0d8e-468a-4830-9427-42d62611c6a2',1799062661015,1,0,'{"expected":1}','[{"outcome":"expected","row":"c4","object":"customers/c4.json","reason":"the object is frozen"}]','788228e8faf4c085',1799062657093);
INSERT INTO "verdicts" VALUES('3675fda386928ad76666234f','customers','f','3d7c0d8e-468a-4830-9427-42d62611c6a2',1799062661015,0,0,'{}','[]','0',1799062654764);
INSERT INTO "verdicts" VALUES('3675fda386928ad76666234f','customers','other','3d7c0d8e-468a-4830-9427-42d62611c6a2',1799062661015,0,0,'{}','[]','0',1799062654764);
INSERT INTO "verdicts" VALUES('3675fda386928ad76666234f','orders','0','3d7c0d8e-468a-4830-9427-42d62611c6a2',1799062661015,0,0,'{}','[]','0',1799062654764);
INSERT INTO "verdicts" VALUES('3675fda386928ad76666234f','orders','1','3d7c0d8e-468a-4830-9427-42d62611c6a2',1799062661015,1,1,'{"same":1}','[]','6db3bf68e344ffdc',1799062658309);
INSERT INTO "verdicts" VALUES('3675fda386928ad76666234f','orders','2','3d7c0d8e-468a-4830-9427-42d62611c6a2',1799062661015,0,0,'{}','[]','0',1799062661015);
INSERT INTO "verdicts" VALUES('3675fda386928ad76666234f','orders','3','3d7c0d8e-468a-4830-9427-42d62611c6a2',1799062661015,0,0,'{}','[]','0',1799062654764);
INSERT INTO "verdicts" VALUES('3675fda386928ad76666234f','orders','4','3d7c0d8e-468a-4830-9427-42d62611c6a2',1799062661015,0,0,'{}','[]','0',1799062661015);
INSERT INTO "verdicts" VALUES('3675fda386928ad76666234f','orders','5','3d7c0d8e-468a-4830-9427-42d62611c6a2',1799062661015,0,0,'{}','[]','0',1799062654764);
INSERT INTO "verdicts" VALUES('3675fda386928ad76666234f','orders','6','3d7c0d8e-468a-4830-9427-42d62611c6a2',1799062661015,0,0,'{}','[]','0',1799062654764);
INSERT INTO "verdicts" VALUES('3675fda386928ad76666234f','orders','7','3d7c0d8e-468a-4830-9427-42d62611c6a2',1799062661015,1,1,'{"same":1}','[]','5c6b360748e89968',1799062658309);
INSERT INTO "verdicts" VALUES('3675fda386928ad76666234f','orders','8','3d7c0d8e-468a-4830-9427-42d62611c6a2',1799062661015,0,0,'{}','[]','0',1799062654764);
INSERT INTO "verdicts" VALUES('3675fda386928ad76666234f','orders','9','3d7c0d8e-468a-4830-9427-42d62611c6a2',1799062661015,0,0,'{}','[]','0',1799062654764);
INSERT INTO "verdicts" VALUES('3675fda386928ad76666234f','orders','a','3d7c0d8e-468a-4830-9427-42d62611c6a2',1799062661015,0,0,'{}','[]','0',1799062654764);
INSERT INTO "verdicts" VALUES('3675fda386928ad76666234f','orders','b','3d7c0d8e-468a-4830-9427-42d62611c6a2',1799062661015,0,0,'{}','[]','0',1799062654764);
INSERT INTO "verdicts" VALUES('3675fda386928ad76666234f','orders','c','3d7c0d8e-468a-4830-9427-42d62611c6a2',1799062661015,0,0,'{}','[]','0',1799062654764);
INSERT INTO "verdicts" VALUES('3675fda386928ad76666234f','orders','d','3d7c0d8e-468a-4830-9427-42d62611c6a2',1799062661015,1,1,'{"same":1}','[]','21f6f77d033b5b37',1799062661015);
INSERT INTO "verdicts" VALUES('3675fda386928ad76666234f','orders','e','3d7c0d8e-468a-4830-9427-42d62611c6a2',1799062661015,1,1,'{"same":1}','[]','79b4b324e1d430c4',1799062661015);
INSERT INTO "verdicts" VALUES('3675fda386928ad76666234f','orders','f','3d7c0d8e-468a-4830-9427-42d62611c6a2',1799062661015,0,0,'{}','[]','0',1799062654764);
INSERT INTO "verdicts" VALUES('3675fda386928ad76666234f','orders','other','3d7c0d8e-468a-4830-9427-42d62611c6a2',1799062661015,0,0,'{}','[]','0',1799062654764);
CREATE INDEX servers_by_host ON servers (host, state, due_at);
CREATE INDEX hosts_by_readiness ON hosts (ready_at);
CREATE UNIQUE INDEX one_open_job_per_server ON jobs (server_id) WHERE finished_at IS NULL;
CREATE UNIQUE INDEX one_open_job_per_host ON jobs (host) WHERE finished_at IS NULL;
CREATE INDEX jobs_by_token ON jobs (token);
CREATE INDEX jobs_by_time ON jobs (requested_at);
CREATE INDEX jobs_by_server ON jobs (server_id);
CREATE INDEX attestations_with_key ON attestations (job_id, key_id);
CREATE INDEX tool_changes_by_server ON tool_changes (server_id);
CREATE TRIGGER new_server_readies_host AFTER INSERT ON servers
BEGIN
  INSERT INTO hosts (host) SELECT NEW.host WHERE NOT EXISTS (SELECT 1 FROM hosts WHERE host = NEW.host);
  UPDATE hosts
  SET ready_at = max(postponed_until, (SELECT min(due_at) FROM servers WHERE host = NEW.host AND state = 'active'))
  WHERE host = NEW.host;
END;
CREATE TRIGGER changed_server_readies_host AFTER UPDATE OF state, due_at ON servers
WHEN NEW.state <> OLD.state OR NEW.due_at <> OLD.due_at
BEGIN
  UPDATE hosts
  SET ready_at = max(postponed_until, (SELECT min(due_at) FROM servers WHERE host = NEW.host AND state = 'active'))
  WHERE host = NEW.host;
END;
CREATE TRIGGER claim_moves_due_time AFTER INSERT ON jobs
BEGIN
  UPDATE servers
  SET requested_at = NEW.requested_at,
      due_at = NEW.requested_at + max(period_ms / 2, 600000)
        + ((slot - NEW.requested_at - max(period_ms / 2, 600000)) % period_ms + period_ms) % period_ms
  WHERE id = NEW.server_id;
END;
CREATE TRIGGER ending_gives_slot_back AFTER UPDATE OF finished_at ON jobs
WHEN OLD.finished_at IS NULL AND NEW.finished_at IS NOT NULL
BEGIN
  UPDATE servers
  SET retries = iif(retries < 3, retries + 1, 0), due_at = iif(retries < 3, requested_at + 600000, due_at)
  WHERE id = NEW.server_id AND NOT EXISTS (SELECT 1 FROM runs WHERE job_id = NEW.id AND NOT is_our_fault);
END;
CREATE TRIGGER run_updates_server AFTER INSERT ON runs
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
CREATE TRIGGER run_postpones_host AFTER INSERT ON runs
WHEN NEW.postpone_ms IS NOT NULL
BEGIN
  UPDATE hosts
  SET postponed_until = NEW.recorded_at + NEW.postpone_ms, ready_at = max(ready_at, NEW.recorded_at + NEW.postpone_ms)
  WHERE host = (SELECT host FROM jobs WHERE id = NEW.job_id);
END;
CREATE TRIGGER opt_out_stops_checks AFTER INSERT ON opt_outs
BEGIN
  UPDATE servers SET state = 'opted_out', unlisted_at = NEW.recorded_at
  WHERE (url = NEW.target OR host = NEW.target) AND state = 'active';
END;
DELETE FROM "sqlite_sequence";
COMMIT;
