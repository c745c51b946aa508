//! What is stored of a recipient beside its mail.

use crate::store::{Db, Result};

pub struct Mailbox {
    pub waiting: u64,
    pub waiting_bytes: u64,
    pub summary: Option<String>,
    pub home: Option<String>,
    pub archived: bool,
    /// The rank of an [`Access`](shoal_wire::peers::Access).
    pub access: u8,
    pub ran_at: Option<u64>,
    pub cut_off: bool,
    pub stopped: bool,
    pub wakes: u64,
    /// A wait found the wake budget spent, so peers' mail is held back.
    pub muted: bool,
    pub rung_through: u64,
    pub forgotten: u64,
}

impl Mailbox {
    /// Makes sure that the row exists, for an update to follow.
    pub fn create(db: &Db, address: &str) -> Result<()> {
        db.run("INSERT INTO mailboxes (address) VALUES (?) ON CONFLICT DO NOTHING", [address]).map(drop)
    }

    /// One that was never used has the defaults.
    pub fn load(db: &Db, address: &str) -> Result<Self> {
        let sql =
            "SELECT waiting, waiting_bytes, summary, home, archived_in IS NOT NULL, access, ran_at, cut_off,
                          stopped, wakes, muted, rung_through, forgotten FROM mailboxes WHERE address = ?";
        let found = db.first(sql, [address], |row| {
            Ok(Self {
                waiting: row.get(0)?,
                waiting_bytes: row.get(1)?,
                summary: row.get(2)?,
                home: row.get(3)?,
                archived: row.get(4)?,
                access: row.get(5)?,
                ran_at: row.get(6)?,
                cut_off: row.get(7)?,
                stopped: row.get(8)?,
                wakes: row.get(9)?,
                muted: row.get(10)?,
                rung_through: row.get(11)?,
                forgotten: row.get(12)?,
            })
        })?;
        Ok(found.unwrap_or(Self {
            waiting: 0,
            waiting_bytes: 0,
            summary: None,
            home: None,
            archived: false,
            access: shoal_wire::peers::Access::default() as u8,
            ran_at: None,
            cut_off: false,
            stopped: false,
            wakes: 0,
            muted: false,
            rung_through: 0,
            forgotten: 0,
        }))
    }

    /// The mail that is there now wakes the session no more.
    pub fn silence(db: &Db, address: &str) -> Result<()> {
        let sql = "UPDATE mailboxes SET rung_through = (SELECT max(seq) FROM messages WHERE recipient = ?1)
                   WHERE address = ?1 AND waiting > 0";
        db.run(sql, [address]).map(drop)
    }
}
