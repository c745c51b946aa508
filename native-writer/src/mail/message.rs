//! A stored message: its row, its states, and the events that tell of them.

use rusqlite::{Params, Row};
use shoal_wire::history::EventKind;
use shoal_wire::mail::{COMMAND_LINE, Delivery, Envelope, Handling, Record};

use crate::store::{Db, Json, Result};
use crate::{clock, history};

const COLUMNS: &str = "SELECT seq, id, at, sender, sender_project, recipient, project, open, offered, bytes, \
                       admitted, ended, grant_id, handling, resolution, envelope FROM messages";

/// For [`Message::select`]. Left to itself, SQLite would walk all of the recipient's delivered mail.
pub const OLDEST_WAITING: &str = "INDEXED BY queues WHERE recipient = ? AND open ORDER BY seq LIMIT ?";

/// The mailbox of a project's command line.
pub fn command_line(project: &str) -> String {
    format!("{COMMAND_LINE}:{project}")
}

/// All but the body.
pub struct Message {
    pub seq: u64,
    pub id: String,
    pub at: u64,
    pub sender: Option<String>,
    pub sender_project: Option<String>,
    pub recipient: String,
    pub project: String,
    pub open: bool,
    pub offered: bool,
    pub bytes: usize,
    pub admitted: usize,
    pub ended: Option<Delivery>,
    pub grant: Option<u64>,
    pub handling: Handling,
    pub resolution: Option<String>,
    pub envelope: Envelope,
}

impl Message {
    /// `rest` is what follows `FROM messages`.
    pub fn select(db: &Db, rest: &str, params: impl Params) -> Result<Vec<Self>> {
        db.all(&format!("{COLUMNS} {rest}"), params, Self::read)
    }

    pub fn find(db: &Db, id: &str) -> Result<Option<Self>> {
        Ok(Self::select(db, "WHERE seq = CAST(substr(?1, 2) AS INTEGER) AND id = ?1", [id])?.pop())
    }

    fn read(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self {
            seq: row.get(0)?,
            id: row.get(1)?,
            at: row.get(2)?,
            sender: row.get(3)?,
            sender_project: row.get(4)?,
            recipient: row.get(5)?,
            project: row.get(6)?,
            open: row.get(7)?,
            offered: row.get(8)?,
            bytes: row.get(9)?,
            admitted: row.get(10)?,
            ended: Json::optional_at(row, 11)?,
            grant: row.get(12)?,
            handling: Json::at(row, 13)?,
            resolution: row.get(14)?,
            envelope: Json::at(row, 15)?,
        })
    }

    pub fn is_between(&self, session: &str) -> bool {
        self.recipient == session || self.sender.as_deref() == Some(session)
    }

    pub fn touches(&self, project: &str) -> bool {
        self.project == project || self.sender_project.as_deref() == Some(project)
    }

    pub fn delivery(&self) -> Delivery {
        match self.ended {
            _ if self.admitted == self.bytes => Delivery::Delivered,
            Some(ended) => ended,
            None if self.offered => Delivery::Reconciling,
            None => Delivery::Queued,
        }
    }

    /// With the whole characters of the body that lie from `start` up to `end`.
    pub fn record(&self, db: &Db, start: usize, end: usize) -> Result<Record> {
        let slice = |row: &Row| {
            let body = row.get_ref(0)?.as_str()?;
            let start = body.floor_char_boundary(start);
            Ok((start, body[start..body.floor_char_boundary(end).max(start)].to_owned()))
        };
        let (start, text) =
            db.first("SELECT body FROM messages WHERE seq = ?", [self.seq], slice)?.unwrap_or_default();
        Ok(self.with_text(start, text))
    }

    pub fn with_text(&self, start: usize, text: String) -> Record {
        let delivery = self.delivery();
        let reason = self.grant.and_then(|grant| match delivery {
            Delivery::Rejected => Some(format!("grant {grant} was revoked")),
            Delivery::Expired => Some(format!("grant {grant} expired")),
            _ => None,
        });
        Record {
            id: self.id.clone(),
            at_unix_ms: self.at,
            envelope: self.envelope.clone(),
            delivery,
            reason,
            handling: self.handling,
            resolution: self.resolution.clone(),
            bytes: self.bytes,
            admitted: self.admitted,
            start,
            text,
        }
    }

    /// How much of the body a reader may have. The recipient gets no more of one that was stopped.
    pub fn readable_by(&self, session: &str) -> usize {
        if self.ended.is_some() && self.recipient == session { self.admitted } else { self.bytes }
    }

    /// Records an event in the project at each end.
    pub fn tell(&self, db: &Db, kind: &EventKind) -> Result<()> {
        let other = self.sender_project.iter().filter(|project| **project != self.project);
        for project in other.chain([&self.project]) {
            history::record(db, project, self.sender.as_deref(), None, clock::unix_ms(), kind)?;
        }
        Ok(())
    }

    /// Writes back what can change, and records the states that it now has.
    pub fn save(&self, db: &Db) -> Result<()> {
        db.run(
            "UPDATE messages SET open = ?, offered = ?, admitted = ?, ended = ?, handling = ?, resolution = ?
             WHERE seq = ?",
            (
                self.open,
                self.offered,
                self.admitted,
                self.ended.map(Json),
                Json(self.handling),
                &self.resolution,
                self.seq,
            ),
        )?;
        let (message, to) = (self.id.clone(), self.envelope.to.clone());
        self.tell(
            db,
            &EventKind::Delivery { message, to, delivery: self.delivery(), handling: self.handling },
        )
    }
}

/// For a snapshot: oldest first, each with the start of its text.
pub fn newest_in_project(db: &Db, project: &str, limit: usize, text_bytes: usize) -> Result<Vec<Record>> {
    let newest = Message::select(db, "WHERE project = ? ORDER BY seq DESC LIMIT ?", (project, limit))?;
    newest.iter().rev().map(|message| message.record(db, 0, text_bytes)).collect()
}

pub fn newest_to(db: &Db, session: &str, limit: usize, text_bytes: usize) -> Result<Vec<Record>> {
    let newest = Message::select(db, "WHERE recipient = ? ORDER BY seq DESC LIMIT ?", (session, limit))?;
    let record = |message: &Message| message.record(db, 0, message.readable_by(session).min(text_bytes));
    newest.iter().rev().map(record).collect()
}
