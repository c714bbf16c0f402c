"""Signed records of checks: what they say (`payload`), making them (`attester`) and verifying them."""
