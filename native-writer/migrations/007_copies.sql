-- A large whole version is in a file of this name and size, and its `bytes` are empty.
ALTER TABLE versions ADD COLUMN copy TEXT;
ALTER TABLE versions ADD COLUMN copy_bytes INTEGER;
CREATE INDEX copied_versions ON versions (copy, copy_bytes) WHERE copy IS NOT NULL;
