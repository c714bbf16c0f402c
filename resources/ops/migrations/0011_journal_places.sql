-- What the row's agreement is kept under, where that is not the digest of `row_key`.
ALTER TABLE journal ADD COLUMN key_digest TEXT;
