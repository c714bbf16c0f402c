"""The app's daily logs: their summaries, which hold no user's text, and their expiry."""
