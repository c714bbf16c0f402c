CREATE TABLE users (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  handle VARCHAR(40) NOT NULL UNIQUE,
  bytes_used INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE files (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  path TEXT NOT NULL UNIQUE,
  user_id INTEGER NOT NULL REFERENCES users (id),
  content_type TEXT,
  bytes BIGINT NOT NULL,
  is_image BOOLEAN GENERATED ALWAYS AS (content_type LIKE 'image/%') VIRTUAL,
  uploaded_at TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP
);

CREATE TRIGGER file_added AFTER INSERT ON files BEGIN
  UPDATE users SET bytes_used = bytes_used + new.bytes WHERE id = new.user_id;
END;

CREATE TRIGGER file_changed AFTER UPDATE OF bytes, user_id ON files BEGIN
  UPDATE users SET bytes_used = bytes_used - old.bytes WHERE id = old.user_id;
  UPDATE users SET bytes_used = bytes_used + new.bytes WHERE id = new.user_id;
END;

CREATE TRIGGER file_removed AFTER DELETE ON files BEGIN
  UPDATE users SET bytes_used = bytes_used - old.bytes WHERE id = old.user_id;
END;
