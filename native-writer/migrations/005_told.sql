-- The session has been told of the work that it lost up to this event.
ALTER TABLE sessions ADD COLUMN told_through INTEGER NOT NULL DEFAULT 0;
UPDATE sessions SET told_through = (SELECT coalesce(max(id), 0) FROM events);
