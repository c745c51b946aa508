//! Cursors that are good only where they were made.

use serde::Serialize;
use shoal_wire::{Code, Hash};

use crate::peers::Sight;
use crate::refusal::{Result, refuse};
use crate::store::{self, Db};

/// Binds a position to this database, a viewer and a filter. It catches mistakes; what a viewer may see is
/// checked at every call whatever the cursor says.
pub struct Seal(String);

impl Seal {
    pub fn new(db: &Db, sight: &Sight, filter: &impl Serialize) -> store::Result<Self> {
        let token: Option<String> = db.first("SELECT token FROM writer", [], |row| row.get(0))?;
        let bound = (token, &sight.session, &sight.workspace.project_id, filter);
        let hash = Hash::of(&serde_json::to_vec(&bound).expect("wire types serialize"));
        Ok(Self(format!("{:.10}.", hash.to_string())))
    }

    pub fn close(&self, position: impl std::fmt::Display) -> String {
        format!("{}{position}", self.0)
    }

    pub fn open<'a>(&self, cursor: &'a str) -> Result<&'a str> {
        cursor.strip_prefix(&self.0).map_or_else(foreign, Ok)
    }

    pub fn open_number(&self, cursor: &str) -> Result<u64> {
        self.open(cursor)?
            .parse::<i64>()
            .ok()
            .and_then(|number| number.try_into().ok())
            .map_or_else(foreign, Ok)
    }
}

fn foreign<T>() -> Result<T> {
    refuse(Code::InvalidArgument, "this cursor was not made for this caller and filter; start without one")
}
