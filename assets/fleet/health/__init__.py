"""Whether the fleet is being checked as it should be."""
