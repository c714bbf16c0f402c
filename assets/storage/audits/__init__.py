"""Read-only asset checks: the size of each database, and whatever the catalogue adds."""
