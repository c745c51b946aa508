//! Fills a store with ten days of work, far faster than a writer could.
//!
//! It writes the first released schema, which never changes, and the next writer migrates it.
//!
//! A *crowded* project gets nearly all rows, and a *quiet* one the oldest few. Half of a project's rows are changes
//! and half are messages, and its newest tenth is mail alone. With `P` for its name:
//!
//! - The session `P-busy` makes most changes, all to `src/busy.js`, and gets most mail.
//! - `P-chatty` sends that mail. Its only change is the project's first.
//! - Each hundred rows bring an old session `P-N`, titled `Task N`, which works on `src/area-{N / 20}/file-N.js`.
//!   It was delegated by the client `editor` as the task `run-P-N`, and has used a grant.

use std::fs;
use std::path::Path;
use std::time::UNIX_EPOCH;

use rusqlite::{Connection, Params, params};
use serde::Serialize;
use shoal_wire::delegation::host::{HostInfo, Profile};
use shoal_wire::delegation::{Output, Policy, Resources, Selection, Status};
use shoal_wire::files::{Committed, Outcome};
use shoal_wire::grants::Scope;
use shoal_wire::history::{Cause, Change, ClaimEnd, EventKind};
use shoal_wire::mail::{Delivery, Envelope, Fate, Handling, LOCAL, Origin, Sender, Sent};
use shoal_wire::sessions::{SessionKind, SessionState, TurnEnd, Workspace};
use shoal_wire::{Hash, Splice};

pub const SCHEMA: [&str; 3] = [
    include_str!("../../native-writer/migrations/001_files.sql"),
    include_str!("../../native-writer/migrations/002_delegation.sql"),
    include_str!("../../native-writer/migrations/003_mail.sql"),
];

pub const TOKEN: &str = "the editor's token";

const SPAN_MS: u64 = 10 * 86_400_000;
const ROWS_PER_SESSION: u64 = 100;
const QUIET_ROWS: u64 = 1_000;

/// As many edits as the writer chains to one whole copy of a small file.
const CHAIN_DEPTH: u64 = 300;

const HEAD: &str = "export const LIMIT = ";
const TEXT: &str = "The parser's interface changed: `parse` now takes the options as its second argument.";

/// Replaces the database of a writer that has stopped, and writes each project's files as they were left.
pub fn fill(state_dir: &Path, crowded: &Workspace, quiet: &Workspace, rows: u64) {
    for name in ["shoal.db", "epoch"] {
        fs::File::options().write(true).truncate(true).open(state_dir.join(name)).unwrap();
    }
    let db = Connection::open(state_dir.join("shoal.db")).unwrap();
    db.set_prepared_statement_cache_capacity(32);
    let (application, version) = (i32::from_be_bytes(*b"Shol"), SCHEMA.len());
    db.execute_batch(&format!(
        "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = OFF; PRAGMA cache_size = -2000000;
         PRAGMA application_id = {application}; PRAGMA user_version = {version}; BEGIN; {}",
        SCHEMA.concat()
    ))
    .unwrap();
    let now = UNIX_EPOCH.elapsed().unwrap().as_millis() as u64;
    let mut store = Store { db, at: now - SPAN_MS, tick: SPAN_MS / rows, changes: 0 };
    let policy = Policy { id: "editor".into(), label: "editor".into(), ..Policy::default() };
    let client = (json(&policy), Hash::of(TOKEN.as_bytes()).0);
    store.insert("INSERT INTO clients (id, policy, token_hash) VALUES ('editor', ?, ?)", client);
    Project { store: &mut store, name: "quiet", workspace: quiet }.work(QUIET_ROWS);
    Project { store: &mut store, name: "crowded", workspace: crowded }.work(rows - QUIET_ROWS);
    store.db.execute_batch("UPDATE mailboxes SET waiting = 0, waiting_bytes = 0; COMMIT").unwrap();
}

fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap()
}

struct Store {
    db: Connection,
    at: u64,
    tick: u64,
    changes: u64,
}

impl Store {
    fn insert(&self, sql: &str, params: impl Params) -> u64 {
        self.db.prepare_cached(sql).unwrap().execute(params).unwrap();
        self.db.last_insert_rowid() as u64
    }
}

/// A source file in which each change raises one number.
struct File {
    path: String,
    changes: u64,
    hash: Option<Hash>,
    version: u64,
}

impl File {
    fn content(&self) -> String {
        format!("{HEAD}{:07};\n{}", self.changes, "// The rest of the module stays as it is.\n".repeat(24))
    }

    fn leave(self) {
        if self.hash.is_some() {
            fs::create_dir_all(Path::new(&self.path).parent().unwrap()).unwrap();
            fs::write(&self.path, self.content()).unwrap();
        }
    }
}

struct Project<'a> {
    store: &'a mut Store,
    name: &'static str,
    workspace: &'a Workspace,
}

impl Project<'_> {
    fn work(&mut self, rows: u64) {
        let [busy, chatty] = ["busy", "chatty"].map(|name| self.session(name, name));
        let (mut busy_file, mut first_file) = (self.file("src/busy.js"), self.file("first.js"));
        self.change(&chatty, &mut first_file);
        for number in 0..rows / ROWS_PER_SESSION {
            let old = self.session(&number.to_string(), &format!("Task {number}"));
            let mut file = self.file(&format!("src/area-{}/file-{number}.js", number / 20));
            let edits = number < rows / ROWS_PER_SESSION * 9 / 10;
            for row in 0..ROWS_PER_SESSION {
                self.store.at += self.store.tick;
                match (edits && row % 9 < 5, row % 5 < 3) {
                    (true, true) => self.change(&busy, &mut busy_file),
                    (true, false) => self.change(&old, &mut file),
                    (false, true) => self.message(&chatty, &busy),
                    (false, false) => self.message(&busy, &old),
                }
            }
            if edits {
                self.claim(&old, &file.path);
            }
            self.grant(&old, &busy);
            self.task(&old);
            let end =
                EventKind::Session { state: SessionState::Offline, last_turn: Some(TurnEnd::Completed) };
            self.event(&old, &end);
            file.leave();
        }
        [busy_file, first_file].into_iter().for_each(File::leave);
    }

    fn file(&self, path: &str) -> File {
        File { path: format!("{}/{path}", self.workspace.root), changes: 0, hash: None, version: 0 }
    }

    fn session(&self, name: &str, title: &str) -> String {
        let (id, at) = (format!("{}-{name}", self.name), self.store.at);
        let Workspace { project_id, workspace_id, root } = self.workspace;
        self.store.insert(
            "INSERT INTO sessions (id, incarnation, kind, title, project, workspace, root, seen_at)
             VALUES (?, 1, ?, ?, ?, ?, ?, ?)",
            (&id, json(&SessionKind::Dsh), title, project_id, workspace_id, root, at),
        );
        self.store.insert("INSERT INTO mailboxes (address, ran_at) VALUES (?, ?)", (&id, at));
        self.event(&id, &EventKind::Session { state: SessionState::Running, last_turn: None });
        id
    }

    fn event(&self, session: &str, kind: &EventKind) -> u64 {
        let change = if let EventKind::Changed(change) = kind { Some(change.id) } else { None };
        let (at, project) = (self.store.at, &self.workspace.project_id);
        self.store.insert(
            "INSERT INTO events (at, project, session, path, change, kind, topic) VALUES (?, ?, ?, ?, ?, ?, ?)",
            (at, project, session, kind.path(), change, json(kind), json(&kind.topic())),
        )
    }

    fn change(&mut self, session: &str, file: &mut File) {
        let (depth, before) = (file.changes % CHAIN_DEPTH, file.hash);
        file.changes += 1;
        self.store.changes += 1;
        let (id, path, content) = (self.store.changes, &file.path, file.content());
        let hash = Hash::of(content.as_bytes());
        let splice = Splice { at: HEAD.len(), removed: 7, inserted: 7 };
        let (base, splices, bytes) = match depth {
            0 => (None, None, &content[..]),
            _ => (Some(file.version), Some(json(&[&splice])), &content[splice.at..][..splice.inserted]),
        };
        file.hash = Some(hash);
        file.version = self.store.insert(
            "INSERT INTO versions (path, hash, base, depth, chain_bytes, splices, bytes) VALUES (?, ?, ?, ?, ?, ?, ?)",
            (path, hash.0, base, depth, 55 * depth, splices, bytes.as_bytes()),
        );
        let change = Change {
            id,
            path: path.clone(),
            before,
            after: file.hash,
            mode: Some(0o644),
            renamed_to: None,
            renamed_from: None,
            cause: Cause::Ordinary,
            affected: Vec::new(),
        };
        let event = self.event(session, &EventKind::Changed(change));
        let sides = (id, event, path, before.map(|hash| hash.0), hash.0);
        self.store
            .insert("INSERT INTO changes (id, event, path, before, after) VALUES (?, ?, ?, ?, ?)", sides);
        let outcome = Outcome::Committed(Committed { change: Some(id), hash: file.hash });
        let part = format!("{:.36}.0@{0:.16}", hash.to_string());
        self.store.insert(
            "INSERT INTO operations (session, call, part, incarnation, at, digest, path, outcome)
             VALUES (?, ?, ?, 1, ?, ?, ?, ?)",
            (session, format!("1:{id}"), part, self.store.at, hash.0, path, json(&outcome)),
        );
    }

    /// Delivered, as to a plugin, so that a session which resumes with no log does not get it again.
    fn message(&self, sender: &str, recipient: &str) {
        let (at, project, bytes) = (self.store.at, &self.workspace.project_id, TEXT.len());
        let from =
            Sender { origin: Origin::Session, name: sender.into(), title: None, transport: LOCAL.into() };
        let to = recipient.to_owned();
        let envelope = Envelope {
            from: from.clone(),
            to: to.clone(),
            external_id: None,
            in_reply_to: None,
            related: None,
        };
        let seq = self.store.insert(
            "INSERT INTO messages (at, sender, sender_project, recipient, project, wake, open, bytes, admitted,
                 unlogged, envelope, body) VALUES (?1, ?2, ?3, ?4, ?3, 1, 0, ?5, ?5, 1, ?6, ?7)",
            (at, sender, project, recipient, bytes, json(&envelope), TEXT),
        );
        let message = format!("m{seq}-{:04x}", at & 0xffff);
        let sent = Sent { message: message.clone(), to: to.clone(), at_unix_ms: at, fate: Fate::Repeated };
        let digest = Hash::of(message.as_bytes());
        let key = format!("call:1:{seq}@{:.16}", digest.to_string());
        self.store
            .insert("INSERT INTO sends VALUES (?, ?, ?, ?)", (json(&sender), key, digest.0, json(&[sent])));
        let preview = TEXT.into();
        self.event(
            sender,
            &EventKind::Mailed { message: message.clone(), from, to: to.clone(), bytes, preview },
        );
        let (delivery, handling) = (Delivery::Delivered, Handling::Pending);
        self.event(sender, &EventKind::Delivery { message, to, delivery, handling });
    }

    fn claim(&self, session: &str, path: &str) {
        self.event(session, &EventKind::Conflict { path: path.into(), with: None });
        self.event(session, &EventKind::Claimed { path: path.into(), purpose: None });
        self.event(session, &EventKind::Released { path: path.into(), how: ClaimEnd::Released });
    }

    fn grant(&self, from: &str, to: &str) {
        let scope = Scope::Message { from: from.into(), to: to.into(), key: None };
        self.store.insert(
            "INSERT INTO grants (scope, one, other, one_project, other_project, single, used)
             VALUES (?1, ?2, ?3, ?4, ?4, 1, 1)",
            (json(&scope), from, to, &self.workspace.project_id),
        );
    }

    fn task(&self, session: &str) {
        let (run, root) = (format!("run-{session}"), &self.workspace.root);
        let selection = Selection { provider: "some".into(), model: "model".into(), reasoning_effort: None };
        let resources = json(&Resources { workspace: root.clone(), preset: "standard".into(), selection });
        let host = HostInfo { id: "gone".into(), home: "gone".into(), profile: Profile::Web, pid: 1 };
        self.store.insert(
            "INSERT INTO delegated_sessions (id, client, title, resources, host, fresh, last_run)
             VALUES (?1, 1, ?1, ?2, ?3, 0, ?4)",
            (session, &resources, json(&host), &run),
        );
        let output = json(&Output { text: TEXT.repeat(20), ..Output::default() });
        self.store.insert(
            "INSERT INTO tasks (id, client, request, digest, session, directory, title, resources, status, open,
                 attempt, from_seq, output) VALUES (?1, 1, ?1, ?2, ?3, ?4, ?3, ?5, ?6, 0, ?1, 0, ?7)",
            params![run, Hash::of(run.as_bytes()).0, session, root, resources, json(&Status::Completed), output],
        );
        for action in ["task-accepted", "task-dispatched", "task-ended"] {
            let sql = "INSERT INTO delegation_audit (at, client, action, detail) VALUES (?, 'editor', ?, ?)";
            self.store.insert(sql, (self.store.at, action, &run));
        }
    }
}
