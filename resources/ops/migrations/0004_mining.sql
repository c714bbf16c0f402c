-- Outstanding mining work that the sensor has seen. `item` and `account_digest` are digests, so no name is kept.
-- `announcement` is the id that the webhook is given, the same on every try.
CREATE TABLE IF NOT EXISTS mining_announcements (
  pair TEXT NOT NULL,
  item TEXT NOT NULL,
  account_digest TEXT NOT NULL,
  announcement TEXT NOT NULL,
  posted_at INTEGER,
  PRIMARY KEY (pair, item)
) WITHOUT ROWID;
