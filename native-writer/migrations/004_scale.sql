-- So that looking for changes or for a directory's events never wades through mail.
CREATE INDEX changes_by_project ON events (project) WHERE change IS NOT NULL;
CREATE INDEX file_events_by_session ON events (session) WHERE path IS NOT NULL;
CREATE INDEX file_events ON events (id) WHERE path IS NOT NULL;

CREATE INDEX versions_by_base ON versions (base) WHERE base IS NOT NULL;

-- The title without case and accents. The writer defines the function.
ALTER TABLE sessions ADD COLUMN title_key TEXT;
UPDATE sessions SET title_key = title_key(title);
CREATE INDEX sessions_by_title ON sessions (title_key, project) WHERE parent IS NULL;
CREATE INDEX conversations ON sessions (project, id) WHERE parent IS NULL;
CREATE INDEX passing_sessions ON sessions (seen_at) WHERE kind != '"dsh"' OR parent IS NOT NULL;

CREATE INDEX spent_grants_from ON grants (one_project) WHERE ended IS NOT NULL OR used;
CREATE INDEX spent_grants_to ON grants (other_project) WHERE ended IS NOT NULL OR used;

-- Null while it is open.
ALTER TABLE tasks ADD COLUMN ended_at INTEGER;
UPDATE tasks SET ended_at = unixepoch() * 1000 WHERE NOT open;
CREATE INDEX ended_tasks ON tasks (ended_at) WHERE ended_at IS NOT NULL;
CREATE INDEX prompt_replies_by_task ON prompt_replies (task);

-- What is left of a pruned task, so that its request never starts a second one.
CREATE TABLE spent_requests (
    client INTEGER NOT NULL REFERENCES clients,
    request TEXT NOT NULL,
    PRIMARY KEY (client, request)
) STRICT, WITHOUT ROWID;
