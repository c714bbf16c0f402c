"""The built-in app's reads and writes, as each phase calls for them. Start at `app.App`."""
