"""The fleet as Dagster assets and asset checks. Only this folder of the fleet imports Dagster."""
