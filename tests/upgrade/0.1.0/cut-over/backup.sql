BEGIN TRANSACTION;
CREATE TABLE attestations ("job_id", "key_id", "unsigned_reason", "envelope");
CREATE TABLE authored ("pair", "table_name", "digest", "shard");
CREATE TABLE bookmarks ("run_id", "database_id", "bookmark", "taken_at");
CREATE TABLE compared_days ("epoch", "table_name", "day", "shard");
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
CREATE TABLE edgekeeper_backup (taken_at, signing_key);
INSERT INTO "edgekeeper_backup" VALUES('2027-01-04T11:37:41.472Z','{
  "private_key": "zmoskBNt+sy6jlshRcoT16f8576olI3evH6XTSJq49M=",
  "public": {
    "format_version": 1,
    "keys": [
      {
        "key_id": "6d07429e39a0aa48",
        "algorithm": "Ed25519",
        "spki": "MCowBQYDK2VwAyEAR+0KzC2JvAd7qhx3g6ZkE+8syHTafA+KP9NC9eUeKik=",
        "spki_sha256": "6d07429e39a0aa48758ac0cc613b7ee2760c9d26091c4584f843fff1ecfe6755",
        "valid_from": "2027-01-04T11:27:33.546Z",
        "valid_until": null,
        "revoked_at": null
      }
    ]
  }
}
');
CREATE TABLE hosts ("host", "ready_at", "postponed_until");
CREATE TABLE jobs ("id", "server_id", "host", "round_id", "shard", "token", "requested_at", "lease_until", "finished_at", "ending");
CREATE TABLE log_summaries ("bucket_id", "prefix", "day", "objects", "summary");
CREATE TABLE mining_announcements ("pair", "item", "account_digest", "announcement", "posted_at");
CREATE TABLE opt_outs ("target", "recorded_at");
CREATE TABLE phases ("pair", "table_name", "phase", "since", "epoch", "frozen_at");
INSERT INTO "phases" VALUES('3675fda386928ad76666234f','customers','cut-over',1799062659697,'ec5e698754614b5bb9a1b24790663953',1799062659698);
INSERT INTO "phases" VALUES('3675fda386928ad76666234f','orders','dual-write',1799062655988,'53e66aacb91f4be4812a0910970c0a6d',NULL);
CREATE TABLE repairs ("epoch", "table_name", "last_at");
INSERT INTO "repairs" VALUES('53e66aacb91f4be4812a0910970c0a6d','orders',1799062658328);
CREATE TABLE rounds ("id", "dagster_run_id", "started_at", "deadline_at", "requests");
CREATE TABLE runs ("job_id", "run_id", "recorded_at", "status", "reason", "is_our_fault", "duration_ms", "postpone_ms", "protocol_revision", "transport", "tools_digest", "toolset_fingerprint", "schema_fingerprint", "assertions");
CREATE TABLE servers ("id", "url", "host", "state", "source", "names", "maintainer", "listed_at", "unlisted_at", "period_ms", "slot", "due_at", "requested_at", "retries", "checked_at", "status", "tools_digest", "toolset_fingerprint", "schema_fingerprint", "approved_at", "approved_tools_digest", "approved_toolset_fingerprint", "approved_schema_fingerprint");
CREATE TABLE settlements ("pair", "table_name", "conflict", "settled_at");
INSERT INTO "settlements" VALUES('3675fda386928ad76666234f','customers','df806b9ae1d2',1799062657102);
CREATE TABLE tombstones ("bucket_id", "account_digest", "started_at", "finished_at", "remaining");
CREATE TABLE tool_changes ("job_id", "server_id", "seen_at", "digest_before", "digest_after");
CREATE TABLE tool_lists ("digest", "part", "stored_at", "text");
CREATE TABLE verdicts ("pair", "table_name", "shard", "run_id", "compared_at", "source_count", "table_count", "outcomes", "examples", "listing", "clean_since");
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
COMMIT;
