"""The pages under `/edgekeeper/`, for what Dagster's UI cannot show.

A GET reads what `ops` and Dagster remember, and changes nothing. A button posts its form as JSON to `actions.py`, which
launches a Dagster job; the page then shows that run's outcome.
"""
