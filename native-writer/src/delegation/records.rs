//! Clients, delegated sessions and tasks as they are stored.

use rusqlite::{Params, Row, params};
use shoal_wire::delegation::host::HostInfo;
use shoal_wire::delegation::{Control, DelegatedSession, Output, Policy, Resources, Status, Task};
use shoal_wire::{Code, Hash, Refusal};

use super::audit;
use super::hosts::Roster;
use crate::clock;
use crate::store::{Db, Json, Result};

const SESSIONS_LISTED_MAX: u32 = 500;

pub struct Client {
    pub key: u64,
    pub policy: Policy,
    pub generation: u64,
    pub removed: bool,
}

impl Client {
    pub fn select(db: &Db, condition: &str, params: impl Params) -> Result<Vec<Self>> {
        let sql =
            format!("SELECT key, policy, generation, token_hash IS NULL FROM clients WHERE {condition}");
        db.all(&sql, params, |row| {
            Ok(Self {
                key: row.get(0)?,
                policy: Json::at(row, 1)?,
                generation: row.get(2)?,
                removed: row.get(3)?,
            })
        })
    }

    pub fn with_token(db: &Db, token: &str) -> Result<Self> {
        let found = Self::select(db, "token_hash = ?", [Hash::of(token.as_bytes()).0])?.pop();
        let cause = "the token matches no client; if it was rotated, start this server again";
        Ok(found.ok_or_else(|| Refusal::new(Code::Unauthorized, cause))?)
    }

    pub fn named(db: &Db, id: &str) -> Result<Option<Self>> {
        Ok(Self::select(db, "id = ? AND token_hash IS NOT NULL", [id])?.pop())
    }

    pub fn required(db: &Db, id: &str) -> Result<Self> {
        let unknown = || Refusal::new(Code::ClientDenied, "there is no such client; see `shoal client list`");
        Ok(Self::named(db, id)?.ok_or_else(unknown)?)
    }

    pub fn with_key(db: &Db, key: u64) -> Result<Self> {
        Ok(Self::select(db, "key = ?", [key])?.pop().ok_or(rusqlite::Error::QueryReturnedNoRows)?)
    }

    pub fn session(&self, db: &Db, id: &str) -> Result<Session> {
        let own = Session::find(db, id)?.filter(|session| session.client == self.key);
        Ok(own.ok_or_else(|| Refusal::new(Code::SessionDenied, "this client has no such session"))?)
    }

    pub fn task(&self, db: &Db, id: &str) -> Result<Run> {
        let own = Run::select(db, "id = ? AND client = ?", params![id, self.key])?.pop();
        Ok(own.ok_or_else(|| {
            Refusal::new(Code::RunDenied, "this client has no such task, or it is no longer kept")
        })?)
    }

    pub fn open_tasks(&self, db: &Db) -> Result<Vec<Run>> {
        // The plus keeps SQLite on the index of open tasks.
        Run::select(db, "open AND +client = ?", [self.key])
    }

    pub fn sessions(&self, db: &Db, roster: &Roster) -> Result<Vec<DelegatedSession>> {
        let newest = "client = ? ORDER BY rowid DESC LIMIT ?";
        let sessions = Session::select(db, newest, params![self.key, SESSIONS_LISTED_MAX])?;
        sessions.into_iter().map(|session| session.describe(db, roster, self)).collect()
    }
}

pub struct Session {
    pub id: String,
    pub client: u64,
    pub title: String,
    pub resources: Resources,
    pub host: HostInfo,
    pub fresh: bool,
    pub taken_over: bool,
    pub generation: u64,
    pub last_run: Option<String>,
}

impl Session {
    fn select(db: &Db, condition: &str, params: impl Params) -> Result<Vec<Self>> {
        let sql = format!(
            "SELECT id, client, title, resources, host, fresh, taken_over, generation, last_run
             FROM delegated_sessions WHERE {condition}"
        );
        db.all(&sql, params, |row| {
            Ok(Self {
                id: row.get(0)?,
                client: row.get(1)?,
                title: row.get(2)?,
                resources: Json::at(row, 3)?,
                host: Json::at(row, 4)?,
                fresh: row.get(5)?,
                taken_over: row.get(6)?,
                generation: row.get(7)?,
                last_run: row.get(8)?,
            })
        })
    }

    pub fn find(db: &Db, id: &str) -> Result<Option<Self>> {
        Ok(Self::select(db, "id = ?", [id])?.pop())
    }

    pub fn control(&self) -> Control {
        if self.taken_over { Control::User } else { Control::Agent }
    }

    pub fn check_control(&self) -> Result<()> {
        match self.taken_over {
            true => Err(Refusal::new(Code::UserControl, "the person has taken this session over").into()),
            false => Ok(()),
        }
    }

    pub fn describe(self, db: &Db, roster: &Roster, client: &Client) -> Result<DelegatedSession> {
        let last = Run::select(db, "id = ?", [&self.last_run])?.pop();
        let status = last.map(|run| run.shown_status(db, roster, &self)).transpose()?;
        Ok(DelegatedSession {
            control: self.control(),
            session_id: self.id,
            client: client.policy.id.clone(),
            title: self.title,
            resources: self.resources,
            last_run: self.last_run.zip(status),
        })
    }

    /// A session has at most one, which is its newest.
    pub fn open_task(&self, db: &Db) -> Result<Option<Run>> {
        Ok(Run::select(db, "id = ? AND open", [&self.last_run])?.pop())
    }
}

/// A task, without its text and output.
pub struct Run {
    number: u64,
    pub id: String,
    pub client: u64,
    pub request: String,
    pub digest: Hash,
    pub session: String,
    title: String,
    pub resources: Resources,
    pub status: Status,
    pub stopping: bool,
    pub attempt: Option<String>,
    pub from_seq: Option<u64>,
    pub error: Option<String>,
}

impl Run {
    pub fn select(db: &Db, condition: &str, params: impl Params) -> Result<Vec<Self>> {
        let sql = format!(
            "SELECT number, id, client, request, digest, session, title, resources, status, stopping, attempt,
                 from_seq, error
             FROM tasks WHERE {condition}"
        );
        db.all(&sql, params, Self::from_row)
    }

    fn from_row(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self {
            number: row.get(0)?,
            id: row.get(1)?,
            client: row.get(2)?,
            request: row.get(3)?,
            digest: Hash(row.get(4)?),
            session: row.get(5)?,
            title: row.get(6)?,
            resources: Json::at(row, 7)?,
            status: Json::at(row, 8)?,
            stopping: row.get(9)?,
            attempt: row.get(10)?,
            from_seq: row.get(11)?,
            error: row.get(12)?,
        })
    }

    pub fn session(&self, db: &Db) -> Result<Session> {
        Ok(Session::find(db, &self.session)?.ok_or(rusqlite::Error::QueryReturnedNoRows)?)
    }

    pub fn output(&self, db: &Db) -> Result<Output> {
        let stored =
            db.first("SELECT output FROM tasks WHERE id = ?", [&self.id], |row| Json::optional_at(row, 0));
        Ok(stored?.flatten().unwrap_or_default())
    }

    pub fn is_first_in_queue(&self, db: &Db) -> Result<bool> {
        let sql = "SELECT 1 FROM tasks WHERE open AND directory = ? AND number < ?";
        Ok(db.first(sql, params![self.resources.workspace, self.number], |_| Ok(()))?.is_none())
    }

    /// What a host last reported holds only while that host is there.
    pub fn shown_status(&self, db: &Db, roster: &Roster, session: &Session) -> Result<Status> {
        Ok(match self.from_seq {
            _ if self.status.is_final() => self.status,
            Some(_) if roster.has(&session.host) => self.status,
            Some(_) => Status::Unknown,
            None if roster.serving(&session.host).is_some() && self.is_first_in_queue(db)? => {
                Status::Preparing
            }
            None => Status::Queued,
        })
    }

    pub fn describe(self, db: &Db, roster: &Roster, client: &Client) -> Result<Task> {
        let session = self.session(db)?;
        let status = self.shown_status(db, roster, &session)?;
        let mut output = self.output(db)?;
        if !status.is_executing() {
            output.prompts.clear();
        }
        Ok(Task {
            control: session.control(),
            run_id: self.id,
            session_id: self.session,
            title: self.title,
            resources: self.resources,
            error: self.error,
            parent_interactions: client.policy.parent_interactions,
            status,
            output,
        })
    }

    pub fn finish(&self, db: &Db, status: Status, error: Option<&str>) -> Result<()> {
        let sql = "UPDATE tasks SET status = ?, error = ?, open = 0, text = NULL, ended_at = ? WHERE id = ?";
        db.run(sql, params![Json(status), error, clock::unix_ms(), self.id])?;
        let client = Client::with_key(db, self.client)?;
        audit(db, &client.policy.id, "task-ended", &format!("{} {status:?}", self.id).to_lowercase())
    }

    /// One that was never sent ends now. Any other ends when its host says so.
    pub fn stop(&self, db: &Db, why: &str) -> Result<()> {
        match self.from_seq {
            _ if self.status.is_final() => Ok(()),
            None => self.finish(db, Status::Cancelled, Some(why)),
            Some(_) => db.run("UPDATE tasks SET stopping = 1 WHERE id = ?", [&self.id]).map(drop),
        }
    }
}
