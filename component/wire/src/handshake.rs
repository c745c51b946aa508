//! Finding the writer and being admitted by it: [`Hello`], then [`Prove`].
//!
//! These calls and [`Stop`] may only gain optional fields, since any later version must be able to replace
//! any earlier writer.

use serde::{Deserialize, Serialize};

use crate::{Push, call};

/// Rises when a change would confuse the other end.
pub const PROTOCOL: u32 = 1;

/// Only a newer version replaces a running writer, so two can never take turns evicting each other.
pub fn is_newer(version: &str, than: &str) -> bool {
    let parse = |text| semver::Version::parse(text).ok();
    parse(version).zip(parse(than)).is_some_and(|(version, than)| version.cmp_precedence(&than).is_gt())
}

/// The socket's name in the state directory.
pub const SOCKET_NAME: &str = "writer.sock";

/// The file whose lock elects the writer.
pub const LOCK_NAME: &str = "writer.lock";

/// What `shoal-writer start` prints, as one line of JSON, once a writer listens or cannot.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Started {
    pub state_dir: String,
    /// The real paths of Shoal's own directories, which tools and sandboxed commands must not reach.
    pub reserved: Vec<String>,
    /// Why there is no writer, and the remedy.
    pub failure: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Hello {
    pub protocol: u32,
    pub version: String,
}
call!(Hello, "hello", Challenge);

/// The client must make a file of this name in the state directory. Only one who can write there can.
/// A hard link to [`LOCK_NAME`] is the quickest way, since it needs no inode.
#[derive(Debug, Serialize, Deserialize)]
pub struct Challenge {
    pub proof_name: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Prove {}
call!(Prove, "prove", Welcome);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Welcome {
    pub version: String,
    /// Rises with every start of a writer on this state directory.
    pub epoch: u64,
    /// For messages only: the kernel lock elects the writer.
    pub pid: u32,
    /// A client started it, so it gives way to a service.
    #[serde(default)]
    pub on_demand: bool,
}

/// Asks the writer to finish accepted work and exit. The reply comes first; the connection closes last.
#[derive(Debug, Serialize, Deserialize)]
pub struct Stop {}
call!(Stop, "stop", ());

/// The writer is exiting because it was asked to, so clients restart it only when they have work for it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Stopping {}

impl Push for Stopping {
    const TOPIC: &'static str = "stopping";
}
