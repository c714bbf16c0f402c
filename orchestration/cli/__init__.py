"""The `edgekeeper` command. Command modules import heavy libraries inside their functions, so that it starts fast."""
