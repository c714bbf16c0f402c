"""How the fleet jobs start."""
