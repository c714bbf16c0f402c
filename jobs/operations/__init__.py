"""The Dagster jobs that keep an installation going."""
