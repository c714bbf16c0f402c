"""How the operations jobs start."""
