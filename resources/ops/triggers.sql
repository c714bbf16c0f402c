-- The fleet's scheduling rules. They are triggers because only a single statement is atomic on D1.
--
-- Unlike a migration, this file may be edited: a changed trigger replaces the old one when `ops` is next opened.
-- The new one is created first, so for a moment both may fire. That must do no more harm than counting a retry twice.
-- Times are in milliseconds: 86400000 is a day.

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

-- A server is next due at its first slot that is at least half a period away. Under 20 minutes, waiting for a slot could
-- double the period, so the next check is due a period later, less 30 seconds so that it does not just miss a round.
CREATE TRIGGER claim_moves_due_time AFTER INSERT ON jobs
BEGIN
  UPDATE servers
  SET requested_at = NEW.requested_at,
      due_at = NEW.requested_at + iif(period_ms < 1200000, max(period_ms - 30000, NEW.min_gap_ms),
        period_ms / 2 + ((slot - NEW.requested_at - period_ms / 2) % period_ms + period_ms) % period_ms)
  WHERE id = NEW.server_id;
END;

-- A job that told us nothing about its server is tried again as soon as its gap allows, three times at most.
CREATE TRIGGER ending_gives_slot_back AFTER UPDATE OF finished_at ON jobs
WHEN OLD.finished_at IS NULL AND NEW.finished_at IS NOT NULL
BEGIN
  UPDATE servers
  SET retries = iif(retries < 3, retries + 1, 0), due_at = iif(retries < 3, requested_at + NEW.min_gap_ms, due_at)
  WHERE id = NEW.server_id AND NOT EXISTS (SELECT 1 FROM runs WHERE job_id = NEW.id AND NOT is_our_fault);
END;

-- A run becomes its server's latest status. One that read no tool list leaves the last known tools in place.
-- A list that means the same as the approved one takes its place as the baseline.
CREATE TRIGGER run_updates_server AFTER INSERT ON runs
WHEN NOT NEW.is_our_fault
BEGIN
  INSERT INTO tool_changes (job_id, server_id, seen_at, digest_before, digest_after)
  SELECT NEW.job_id, id, NEW.recorded_at, tools_digest, NEW.tools_digest FROM servers
  WHERE id = (SELECT server_id FROM jobs WHERE id = NEW.job_id) AND tools_digest <> NEW.tools_digest
    AND tools_digest IS NOT NEW.same_as_digest;
  UPDATE servers
  SET approved_tools_digest = NEW.tools_digest,
      approved_toolset_fingerprint = coalesce(NEW.toolset_fingerprint, approved_toolset_fingerprint),
      approved_schema_fingerprint = coalesce(NEW.schema_fingerprint, approved_schema_fingerprint)
  WHERE id = (SELECT server_id FROM jobs WHERE id = NEW.job_id) AND approved_tools_digest = NEW.same_as_digest;
  UPDATE servers
  SET checked_at = NEW.recorded_at, status = NEW.status, health = NEW.health, problem = NEW.problem, retries = 0,
      certificate_expires_at = coalesce(NEW.certificate_expires_at, certificate_expires_at),
      hygiene = coalesce(NEW.hygiene, hygiene),
      tools_digest = coalesce(NEW.tools_digest, tools_digest),
      tools_seen_at = iif(NEW.tools_digest IS NULL, tools_seen_at, NEW.recorded_at),
      drifted_at = iif(approved_tools_digest <> coalesce(NEW.tools_digest, tools_digest),
        coalesce(drifted_at, NEW.recorded_at), NULL),
      toolset_fingerprint = iif(NEW.tools_digest IS NULL, toolset_fingerprint, NEW.toolset_fingerprint),
      schema_fingerprint = iif(NEW.tools_digest IS NULL, schema_fingerprint, NEW.schema_fingerprint),
      due_at = iif(is_own OR NEW.defer_ms IS NULL, due_at, max(due_at, NEW.recorded_at + NEW.defer_ms))
  WHERE id = (SELECT server_id FROM jobs WHERE id = NEW.job_id);
  INSERT INTO samples (server_id, checked_at, is_up, latency_ms, problem)
  SELECT server_id, NEW.recorded_at, NEW.health = 'up', NEW.latency_ms, NEW.problem FROM jobs
  WHERE id = NEW.job_id AND NEW.health IN ('up', 'down') AND server_id IN (SELECT id FROM servers)
    AND NOT EXISTS (SELECT 1 FROM samples WHERE server_id = jobs.server_id AND checked_at = NEW.recorded_at);
END;

-- A sample counts in its day, and opens or ends an incident. A restore brings the servers last, so it counts nothing.
-- Latencies are rounded to two figures, which keeps a day's row small.
CREATE TRIGGER sample_updates_health AFTER INSERT ON samples
WHEN EXISTS (SELECT 1 FROM servers WHERE id = NEW.server_id)
BEGIN
  INSERT INTO daily_health (server_id, day) SELECT NEW.server_id, NEW.checked_at / 86400000
  WHERE NOT EXISTS (SELECT 1 FROM daily_health WHERE server_id = NEW.server_id AND day = NEW.checked_at / 86400000);
  UPDATE daily_health
  SET up = up + NEW.is_up, down = down + 1 - NEW.is_up,
      latencies = iif(NEW.latency_ms IS NULL, latencies, (
        SELECT json_set(latencies, path, coalesce(json_extract(latencies, path), 0) + 1)
        FROM (SELECT printf('$."%d"', (NEW.latency_ms + step / 2) / step * step) AS path
          FROM (SELECT iif(NEW.latency_ms < 100, 1, iif(NEW.latency_ms < 1000, 10, 100)) AS step))))
  WHERE server_id = NEW.server_id AND day = NEW.checked_at / 86400000;
  UPDATE incidents SET ended_at = NEW.checked_at, has_recovered = 1
  WHERE NEW.is_up AND server_id = NEW.server_id AND ended_at IS NULL;
  INSERT INTO incidents (server_id, started_at, was_up, reason)
  SELECT NEW.server_id, NEW.checked_at,
    EXISTS (SELECT 1 FROM samples WHERE server_id = NEW.server_id AND is_up), coalesce(NEW.problem, 'the check failed')
  WHERE NOT NEW.is_up AND NOT EXISTS (SELECT 1 FROM incidents WHERE server_id = NEW.server_id AND ended_at IS NULL);
  DELETE FROM samples WHERE server_id = NEW.server_id AND checked_at <= NEW.checked_at - 86400000;
  DELETE FROM daily_health WHERE server_id = NEW.server_id AND day <= NEW.checked_at / 86400000 - 400;
END;

CREATE TRIGGER leaving_ends_incident AFTER UPDATE OF state ON servers
WHEN NEW.state NOT IN ('active', 'paused')
BEGIN
  UPDATE incidents SET ended_at = max(started_at, coalesce(NEW.unlisted_at, 0)) WHERE server_id = NEW.id AND ended_at IS NULL;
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
