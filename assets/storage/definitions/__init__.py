"""The catalogue as Dagster assets and checks."""
