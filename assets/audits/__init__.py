"""Read-only checks on data that Edgekeeper does not fill: the app's money and engagement, and the databases' size."""
