"""The bucket seam: R2 or another S3 server, or a local folder."""
