"""What the data is and what must hold."""
