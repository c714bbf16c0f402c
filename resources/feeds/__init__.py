"""Change feeds: keys that may have changed."""
