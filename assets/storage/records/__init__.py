"""What `ops` remembers about a migration: phases, verdicts, leases, the journal and tombstones."""
