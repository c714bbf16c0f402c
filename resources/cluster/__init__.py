"""More than one machine: Celery workers behind Redis, which need share no folder."""
