"""A team's own catalogue: from `[[table]]` entries in the settings, or from a Python module."""
