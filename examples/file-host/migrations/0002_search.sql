CREATE TABLE captions (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  file_id INTEGER NOT NULL UNIQUE REFERENCES files (id) ON DELETE CASCADE,
  text TEXT NOT NULL,
  author TEXT NOT NULL
);

CREATE VIRTUAL TABLE caption_search USING fts5 (text, content = 'captions', content_rowid = 'id');

CREATE TRIGGER caption_added AFTER INSERT ON captions BEGIN
  INSERT INTO caption_search (rowid, text) VALUES (new.id, new.text);
END;

CREATE TRIGGER caption_changed AFTER UPDATE OF text ON captions BEGIN
  INSERT INTO caption_search (caption_search, rowid, text) VALUES ('delete', old.id, old.text);
  INSERT INTO caption_search (rowid, text) VALUES (new.id, new.text);
END;

CREATE TRIGGER caption_removed AFTER DELETE ON captions BEGIN
  INSERT INTO caption_search (caption_search, rowid, text) VALUES ('delete', old.id, old.text);
END;
