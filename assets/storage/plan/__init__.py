"""What may be done about a difference. Everything here is a pure function."""
