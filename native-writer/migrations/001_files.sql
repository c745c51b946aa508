-- One row.
CREATE TABLE writer (
    -- Random. It marks this database's staging files.
    token TEXT NOT NULL,
    epoch INTEGER NOT NULL,
    -- Raised to give a flush something to commit.
    flushes INTEGER NOT NULL
) STRICT;
INSERT INTO writer VALUES (lower(hex(randomblob(6))), 0, 0);

CREATE TABLE sessions (
    id TEXT PRIMARY KEY,
    incarnation INTEGER NOT NULL,
    kind TEXT NOT NULL,
    parent TEXT,
    title TEXT,
    project TEXT NOT NULL,
    workspace TEXT NOT NULL,
    root TEXT NOT NULL,
    archived INTEGER NOT NULL DEFAULT 0,
    last_turn TEXT,
    seen_at INTEGER NOT NULL,
    -- Its changes up to this event are out of play.
    released_at_event INTEGER NOT NULL DEFAULT 0
) STRICT, WITHOUT ROWID;
CREATE INDEX sessions_by_project ON sessions (project, seen_at);

CREATE TABLE operations (
    session TEXT NOT NULL,
    call TEXT NOT NULL,
    part TEXT NOT NULL,
    incarnation INTEGER NOT NULL,
    at INTEGER NOT NULL,
    -- Both are null if it was settled before it was seen.
    digest BLOB,
    path TEXT,
    -- Null once it is committed or aborted.
    intent TEXT,
    -- Null while it is prepared.
    outcome TEXT,
    PRIMARY KEY (session, call, part)
) STRICT, WITHOUT ROWID;
CREATE INDEX open_operations ON operations (at) WHERE intent IS NOT NULL;

-- Where a crash may have left a staging file.
CREATE TABLE staging_directories (path TEXT PRIMARY KEY, epoch INTEGER NOT NULL) STRICT, WITHOUT ROWID;

CREATE TABLE events (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    at INTEGER NOT NULL,
    project TEXT NOT NULL,
    session TEXT,
    path TEXT,
    -- The id of the change, if the event is one.
    change INTEGER,
    kind TEXT NOT NULL
) STRICT;
CREATE INDEX events_by_project ON events (project);
CREATE INDEX events_by_session ON events (session);
CREATE INDEX events_by_path ON events (path) WHERE path IS NOT NULL;

CREATE TABLE changes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    event INTEGER NOT NULL,
    path TEXT NOT NULL,
    before BLOB,
    after BLOB
) STRICT;
CREATE INDEX changes_by_path ON changes (path);

-- A file's contents: whole, or as splices on an earlier version of the same path.
CREATE TABLE versions (
    id INTEGER PRIMARY KEY,
    path TEXT NOT NULL,
    hash BLOB NOT NULL,
    base INTEGER,
    -- The deltas between this version and a whole one: how many, and their bytes.
    depth INTEGER NOT NULL,
    chain_bytes INTEGER NOT NULL,
    splices TEXT,
    bytes BLOB NOT NULL,
    UNIQUE (path, hash)
) STRICT;
