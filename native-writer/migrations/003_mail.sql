-- The newest event that was pruned. A cursor before it has missed something.
ALTER TABLE writer ADD COLUMN pruned_event INTEGER NOT NULL DEFAULT 0;

ALTER TABLE events ADD COLUMN topic TEXT NOT NULL DEFAULT '"file"';
CREATE INDEX conflicts_by_project ON events (project) WHERE topic = '"conflict"';

-- One for each session, and for each project's command line, from its first use.
CREATE TABLE mailboxes (
    address TEXT PRIMARY KEY,
    -- The messages in the queue. Triggers keep these.
    waiting INTEGER NOT NULL DEFAULT 0,
    waiting_bytes INTEGER NOT NULL DEFAULT 0,
    summary TEXT,
    -- Names the hosts that could resume it, and that which archived it.
    home TEXT,
    archived_in TEXT,
    access INTEGER NOT NULL DEFAULT 1,
    -- Null if it never ran.
    ran_at INTEGER,
    cut_off INTEGER NOT NULL DEFAULT 0,
    -- These three are reset when its person speaks.
    stopped INTEGER NOT NULL DEFAULT 0,
    wakes INTEGER NOT NULL DEFAULT 0,
    muted INTEGER NOT NULL DEFAULT 0,
    -- Mail up to this one has had its chance to wake the session.
    rung_through INTEGER NOT NULL DEFAULT 0,
    -- How many messages in the session's log have been pruned here.
    forgotten INTEGER NOT NULL DEFAULT 0
) STRICT, WITHOUT ROWID;
CREATE INDEX archived_mailboxes ON mailboxes (archived_in) WHERE archived_in IS NOT NULL;

CREATE TABLE messages (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    -- The suffix keeps an id in an old log from naming a message of a new database.
    id TEXT AS (printf('m%d-%04x', seq, at & 65535)),
    at INTEGER NOT NULL,
    -- Null unless a session sent it.
    sender TEXT,
    sender_project TEXT,
    recipient TEXT NOT NULL,
    project TEXT NOT NULL,
    -- 0: it wakes nobody. 1: it spends the wake budget. 2: it wakes for free.
    wake INTEGER NOT NULL,
    grant_id INTEGER,
    -- It is in the recipient's queue.
    open INTEGER NOT NULL DEFAULT 1,
    offered INTEGER NOT NULL DEFAULT 0,
    bytes INTEGER NOT NULL,
    admitted INTEGER NOT NULL DEFAULT 0,
    unlogged INTEGER NOT NULL DEFAULT 0,
    -- How its grant ended, if that stopped it.
    ended TEXT,
    handling TEXT NOT NULL DEFAULT '"pending"',
    resolution TEXT,
    envelope TEXT NOT NULL,
    body TEXT NOT NULL
) STRICT;
CREATE INDEX messages_by_recipient ON messages (recipient);
CREATE INDEX messages_by_project ON messages (project);
CREATE INDEX queues ON messages (recipient, seq, wake) WHERE open;
CREATE INDEX offers ON messages (recipient) WHERE offered;
CREATE INDEX granted_messages ON messages (grant_id) WHERE grant_id IS NOT NULL AND open AND ended IS NULL;
CREATE INDEX unresolved_messages ON messages (recipient) WHERE handling = '"acknowledged"';

CREATE TRIGGER message_accepted AFTER INSERT ON messages BEGIN
    INSERT INTO mailboxes (address, waiting, waiting_bytes) VALUES (new.recipient, 1, new.bytes)
    ON CONFLICT DO UPDATE SET waiting = waiting + 1, waiting_bytes = waiting_bytes + new.bytes;
END;

CREATE TRIGGER message_moved AFTER UPDATE OF open ON messages WHEN new.open != old.open BEGIN
    UPDATE mailboxes
    SET waiting = waiting + new.open - old.open, waiting_bytes = waiting_bytes + (new.open - old.open) * new.bytes
    WHERE address = new.recipient;
END;

-- Never pruned, so that an old key causes no second message.
CREATE TABLE sends (
    sender TEXT NOT NULL,
    key TEXT NOT NULL,
    digest BLOB NOT NULL,
    result TEXT NOT NULL,
    PRIMARY KEY (sender, key)
) STRICT, WITHOUT ROWID;

CREATE TABLE grants (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    scope TEXT NOT NULL,
    -- Both sessions are null in a grant between projects.
    one TEXT,
    other TEXT,
    one_project TEXT NOT NULL,
    other_project TEXT NOT NULL,
    single INTEGER NOT NULL,
    key TEXT,
    used INTEGER NOT NULL DEFAULT 0,
    expires_at INTEGER,
    -- What becomes of the mail that waits under it, once it has ended.
    ended TEXT
) STRICT;
CREATE INDEX usable_grants ON grants (one_project, other_project) WHERE ended IS NULL AND NOT used;
CREATE INDEX expiring_grants ON grants (expires_at) WHERE ended IS NULL AND expires_at IS NOT NULL;
