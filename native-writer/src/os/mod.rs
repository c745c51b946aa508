//! Every call that differs between operating systems. Only portable types cross this seam.

mod unix;

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

pub use unix::*;

pub fn random() -> u64 {
    getrandom::u64().expect("the system has a random source")
}

/// Resolves every link in an absolute path whose last components need not exist.
pub fn real_path(path: &Path) -> io::Result<PathBuf> {
    let mut missing = Vec::new();
    let mut existing = path;
    loop {
        match (existing.canonicalize(), existing.parent().zip(existing.file_name())) {
            (Ok(real), _) => return Ok(missing.iter().rev().fold(real, |path, name| path.join(name))),
            (Err(error), Some((parent, name))) if error.kind() == ErrorKind::NotFound => {
                missing.push(name);
                existing = parent;
            }
            (Err(error), _) => return Err(error),
        }
    }
}
