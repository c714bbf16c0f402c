"""Looking after the installation itself: backups, diagnosis and alerts."""
