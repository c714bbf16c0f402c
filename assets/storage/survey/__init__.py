"""What an unknown bucket holds, and drafts of the tables that its state could move into."""
