"""State that moves from a bucket into tables: what it is, how it is compared and repaired, and what must hold."""
