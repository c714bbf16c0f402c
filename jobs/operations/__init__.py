"""What keeps an installation going: log summaries, housekeeping, alerts, diagnosis and backups."""
