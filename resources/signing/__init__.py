"""The signing key, in a file or behind a service. What a payload says is defined in `assets.fleet.attestation`."""
