//! How a native client finds the writer, proves that it may use it, and names files to it.

mod paths;
mod process;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::io;
use std::path::{Path, PathBuf};

pub use paths::{real_path, spelled};
pub use process::process_exists;
#[cfg(unix)]
pub use unix::*;
#[cfg(windows)]
pub use windows::*;

/// The state directory: `SHOAL_HOME`, else the platform's per-user one.
pub fn state_dir() -> io::Result<PathBuf> {
    let set = |key| std::env::var_os(key).filter(|value| !value.is_empty()).map(PathBuf::from);
    let per_user = || {
        let (key, below_home) = match std::env::consts::OS {
            "windows" => ("LOCALAPPDATA", "AppData/Local"),
            "macos" => ("XDG_STATE_HOME", "Library/Application Support"),
            _ => ("XDG_STATE_HOME", ".local/state"),
        };
        let configured = set(key).filter(|path| path.is_absolute());
        Some(configured.or_else(|| Some(std::env::home_dir()?.join(below_home)))?.join("shoal"))
    };
    let chosen = set("SHOAL_HOME")
        .or_else(per_user)
        .ok_or_else(|| io::Error::other("there is no home directory; set SHOAL_HOME"))?;
    // Without a trailing slash, which would hide that the last component is a link.
    Ok(std::path::absolute(chosen)?.components().collect())
}

/// Answers the writer's challenge. The writer removes the file.
pub fn prove(state_dir: &Path, proof_name: &str) -> io::Result<()> {
    if Path::new(proof_name).file_name() != Some(proof_name.as_ref()) {
        return Err(io::Error::new(io::ErrorKind::InvalidData, "the writer's challenge is not a file name"));
    }
    let proof = state_dir.join(proof_name);
    // There a link to the open lock file might not go away until the writer does.
    if cfg!(windows) {
        return std::fs::File::create_new(proof).map(drop);
    }
    std::fs::hard_link(state_dir.join(shoal_wire::handshake::LOCK_NAME), proof)
}
