//! The private directory that holds the socket, the lock, the settings and the database.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use crate::os::{self, Listener};

const PROOF_PREFIX: &str = "proof-";

pub struct StateDir {
    real_path: PathBuf,
}

/// The kernel lock that makes this process the writer.
pub struct Election {
    _lock: File,
}

impl StateDir {
    /// Creates the directory if it is missing, and refuses one that others could use.
    pub fn open(path: &Path) -> Result<Self, String> {
        os::ensure_private_directory(path)?;
        let real_path =
            os::real_path(path).map_err(|error| format!("cannot use {}: {error}", path.display()))?;
        Ok(Self { real_path })
    }

    pub fn path(&self) -> &Path {
        &self.real_path
    }

    /// `None`: another process is the writer.
    pub fn elect(&self) -> Result<Option<Election>, String> {
        let path = self.real_path.join(shoal_wire::handshake::LOCK_NAME);
        let cannot_lock = |error| format!("cannot lock {}: {error}", path.display());
        let lock = os::open_lock_file(&path).map_err(cannot_lock)?;
        match lock.try_lock() {
            Ok(()) => Ok(Some(Election { _lock: lock })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(cannot_lock(error)),
        }
    }

    pub fn log_path(&self) -> PathBuf {
        self.real_path.join("writer.log")
    }

    /// A name that nobody can guess, so no earlier file answers for it.
    pub fn challenge(&self) -> Proof {
        let name = format!("{PROOF_PREFIX}{:016x}{:016x}", os::random(), os::random());
        Proof { path: self.real_path.join(&name), name }
    }
}

impl Election {
    /// Clears what an earlier writer left, which only the lock's holder may do, and listens.
    pub fn listen(&self, state: &StateDir) -> io::Result<Listener> {
        for entry in fs::read_dir(state.path())? {
            let entry = entry?;
            if entry.file_name().to_string_lossy().starts_with(PROOF_PREFIX) {
                let _ = fs::remove_file(entry.path());
            }
        }
        os::listen(state.path())
    }
}

/// The file that a client must create to be admitted. It is removed on drop.
pub struct Proof {
    pub name: String,
    path: PathBuf,
}

impl Proof {
    pub fn is_given(&self) -> bool {
        self.path.symlink_metadata().is_ok_and(|found| found.is_file())
    }
}

impl Drop for Proof {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
