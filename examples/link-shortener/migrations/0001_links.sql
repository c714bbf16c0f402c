CREATE TABLE links (
  slug TEXT PRIMARY KEY,
  url TEXT NOT NULL CHECK (url LIKE 'http%'),
  title TEXT NOT NULL DEFAULT 'Untitled',
  user TEXT NOT NULL,
  clicks INTEGER NOT NULL DEFAULT 0,
  created_at DATETIME NOT NULL DEFAULT CURRENT_TIMESTAMP,
  expires_at DATETIME
);

CREATE INDEX links_by_user ON links (user, created_at DESC);
