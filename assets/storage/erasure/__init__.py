"""Removing one account for good. `action.erase_account` is the way in, and `erase.erase` has the steps."""
