"""The signing key, in a file or behind a service. It signs payloads and does not judge them."""
