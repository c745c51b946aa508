//! Every call that differs between operating systems. Only portable types cross this seam.

mod memory;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use serde::{Deserialize, Serialize};

pub use memory::{return_free_memory, share_one_heap};
pub use shoal_local::{process_exists, real_path};
#[cfg(unix)]
pub use unix::*;
#[cfg(windows)]
pub use windows::*;

/// Tells a file from others on its filesystem. Inode numbers are reused at once, so it has the time of birth.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FileId {
    pub inode: u64,
    /// `None` where the filesystem does not keep it.
    pub born_ns: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    File,
    Directory,
    Link,
    Special,
}

/// Who may use a new file.
#[derive(Clone, Copy)]
#[cfg_attr(windows, allow(dead_code, reason = "there are no modes"))]
pub enum Access {
    /// Only its owner, until it is given another file's metadata.
    Private,
    /// As if a process with this umask had made it.
    Umask(u32),
    Exactly(u32),
}

pub fn random() -> u64 {
    getrandom::u64().expect("the system has a random source")
}
