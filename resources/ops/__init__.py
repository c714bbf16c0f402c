"""Edgekeeper's own database, `ops`."""
