CREATE TABLE clients (
    -- An id can be used again after a removal; a key cannot, so a new client inherits nothing.
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL,
    policy TEXT NOT NULL,
    -- Null once the client is removed.
    token_hash BLOB UNIQUE,
    -- Rises with every edit and rotation.
    generation INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE UNIQUE INDEX present_clients ON clients (id) WHERE token_hash IS NOT NULL;

CREATE TABLE delegated_sessions (
    id TEXT NOT NULL UNIQUE,
    client INTEGER NOT NULL REFERENCES clients,
    title TEXT NOT NULL,
    resources TEXT NOT NULL,
    host TEXT NOT NULL,
    -- No task has been sent to it.
    fresh INTEGER NOT NULL,
    taken_over INTEGER NOT NULL DEFAULT 0,
    -- Rises with every change of control.
    generation INTEGER NOT NULL DEFAULT 0,
    last_run TEXT
) STRICT;
CREATE INDEX delegated_sessions_by_client ON delegated_sessions (client);

CREATE TABLE tasks (
    -- Its place in its directory's queue.
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    client INTEGER NOT NULL REFERENCES clients,
    request TEXT NOT NULL,
    digest BLOB NOT NULL,
    session TEXT NOT NULL,
    directory TEXT NOT NULL,
    title TEXT NOT NULL,
    resources TEXT NOT NULL,
    status TEXT NOT NULL,
    open INTEGER NOT NULL DEFAULT 1,
    stopping INTEGER NOT NULL DEFAULT 0,
    -- Both are null until it is dispatched.
    attempt TEXT,
    from_seq INTEGER,
    error TEXT,
    -- The large columns come last, so that reading the others does not page through them.
    output TEXT,
    -- Null once it is over.
    text TEXT,
    UNIQUE (client, request)
) STRICT;
CREATE INDEX open_tasks ON tasks (directory, number) WHERE open;

CREATE TABLE task_inputs (
    client INTEGER NOT NULL REFERENCES clients,
    request TEXT NOT NULL,
    digest BLOB NOT NULL,
    message TEXT NOT NULL,
    accepted INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (client, request)
) STRICT, WITHOUT ROWID;

CREATE TABLE prompt_replies (request TEXT PRIMARY KEY, task TEXT NOT NULL) STRICT, WITHOUT ROWID;

CREATE TABLE delegation_audit (
    number INTEGER PRIMARY KEY,
    at INTEGER NOT NULL,
    client TEXT NOT NULL,
    action TEXT NOT NULL,
    detail TEXT NOT NULL
) STRICT;
