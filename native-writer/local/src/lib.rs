//! How a native client finds the writer and proves that it may use it.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::path::{Path, PathBuf};

use shoal_wire::handshake::{LOCK_NAME, SOCKET_NAME};

/// A connection to the writer.
pub type Stream = UnixStream;

/// The state directory: `SHOAL_HOME`, else the platform's per-user one.
pub fn state_dir() -> io::Result<PathBuf> {
    let set = |key| std::env::var_os(key).filter(|value| !value.is_empty()).map(PathBuf::from);
    let per_user = || {
        let below_home =
            if cfg!(target_os = "macos") { "Library/Application Support" } else { ".local/state" };
        let configured = set("XDG_STATE_HOME").filter(|path| path.is_absolute());
        Some(configured.or_else(|| Some(std::env::home_dir()?.join(below_home)))?.join("shoal"))
    };
    let chosen = set("SHOAL_HOME")
        .or_else(per_user)
        .ok_or_else(|| io::Error::other("there is no home directory; set SHOAL_HOME"))?;
    // Without a trailing slash, which would hide that the last component is a link.
    Ok(std::path::absolute(chosen)?.components().collect())
}

pub fn connect(state_dir: &Path) -> io::Result<Stream> {
    with_socket_path(state_dir, |path| UnixStream::connect(path))
}

/// Calls `use_path` with a name for the writer's socket that fits a socket address.
pub fn with_socket_path<T>(state_dir: &Path, use_path: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    let path = state_dir.join(SOCKET_NAME);
    if SocketAddr::from_pathname(&path).is_ok() {
        return use_path(&path);
    }
    let directory = File::open(state_dir)?;
    use_path(Path::new(&format!("/proc/self/fd/{}/{SOCKET_NAME}", directory.as_raw_fd())))
}

/// Answers the writer's challenge. The writer removes the file.
pub fn prove(state_dir: &Path, proof_name: &str) -> io::Result<()> {
    if Path::new(proof_name).file_name() != Some(proof_name.as_ref()) {
        return Err(io::Error::new(io::ErrorKind::InvalidData, "the writer's challenge is not a file name"));
    }
    std::fs::hard_link(state_dir.join(LOCK_NAME), state_dir.join(proof_name))
}
