"""What `ops` remembers about a migration, and the record that ties it to the app's database."""
