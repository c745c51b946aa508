//! What `shoal doctor` learns from the writer.

use serde::{Deserialize, Serialize};

use crate::call;

/// `shoal-writer check` prints a list of these as JSON.
#[derive(Debug, Serialize, Deserialize)]
pub struct Finding {
    pub subject: String,
    pub level: Level,
    pub detail: String,
    /// There is one unless all is well.
    pub fix: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Ok,
    /// Shoal works, but does less than it could.
    Warning,
    Failure,
}

impl Finding {
    pub fn ok(subject: &str, detail: impl Into<String>) -> Self {
        Self { subject: subject.into(), level: Level::Ok, detail: detail.into(), fix: None }
    }

    pub fn warning(subject: &str, detail: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { level: Level::Warning, ..Self::failure(subject, detail, fix) }
    }

    pub fn failure(subject: &str, detail: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { level: Level::Failure, fix: Some(fix.into()), ..Self::ok(subject, detail) }
    }
}

/// Reads the whole database, which a running writer lets nobody else open. Other work waits meanwhile.
#[derive(Debug, Serialize, Deserialize)]
pub struct CheckDatabase {}
call!(CheckDatabase, "check_database", Finding);
