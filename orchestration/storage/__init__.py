"""How the storage jobs start."""
