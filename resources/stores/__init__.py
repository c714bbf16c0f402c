"""The store seam: R2 or another S3 server, a local folder, a KV namespace, or a file of KV pairs."""
