-- The fleet's scheduling rules. They are triggers because only a single statement is atomic on D1.
--
-- Unlike a migration, this file may be edited: a changed trigger replaces the old one when `ops` is next opened.
-- The new one is created first, so for a moment both may fire. That must do no more harm than counting a retry twice.
-- 600000 is `MIN_CHECK_GAP`, the ten minutes between two checks of a server.

-- A host is ready when its first server is due, unless it has asked us to wait.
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

-- A server is next due at its first slot that is at least half a period, and at least ten minutes, away.
CREATE TRIGGER claim_moves_due_time AFTER INSERT ON jobs
BEGIN
  UPDATE servers
  SET requested_at = NEW.requested_at,
      due_at = NEW.requested_at + max(period_ms / 2, 600000)
        + ((slot - NEW.requested_at - max(period_ms / 2, 600000)) % period_ms + period_ms) % period_ms
  WHERE id = NEW.server_id;
END;

-- A job that told us nothing about its server is tried again after ten minutes, three times at most.
CREATE TRIGGER ending_gives_slot_back AFTER UPDATE OF finished_at ON jobs
WHEN OLD.finished_at IS NULL AND NEW.finished_at IS NOT NULL
BEGIN
  UPDATE servers
  SET retries = iif(retries < 3, retries + 1, 0), due_at = iif(retries < 3, requested_at + 600000, due_at)
  WHERE id = NEW.server_id AND NOT EXISTS (SELECT 1 FROM runs WHERE job_id = NEW.id AND NOT is_our_fault);
END;

-- A run becomes its server's latest status. One that read no tool list leaves the last known tools in place.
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

-- A rate limit applies to every server on the host.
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
