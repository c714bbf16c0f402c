"""The database seam: D1 over HTTP or a SQLite file, given the same statements under the same limits."""
