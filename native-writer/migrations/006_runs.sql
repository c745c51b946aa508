-- The client's own name for the present run, so that a repeated request does not begin another.
ALTER TABLE sessions ADD COLUMN run TEXT;
