"""Signed records of checks: making them (`attester`), holding the key (`key_file`, `service`), verifying them."""
