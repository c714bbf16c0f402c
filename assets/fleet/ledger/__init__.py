"""The probe ledger in `ops`: which servers are due, who is checking them, and what was found."""
