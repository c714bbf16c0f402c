"""What Edgekeeper is timed against. Each runs in a process of its own."""
