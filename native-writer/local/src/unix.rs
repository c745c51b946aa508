//! The writer's socket.

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::{SocketAddr, UnixStream};
use std::path::Path;

use shoal_wire::handshake::SOCKET_NAME;

/// A connection to the writer.
pub type Stream = UnixStream;

pub fn connect(state_dir: &Path) -> io::Result<Stream> {
    with_socket_path(state_dir, |path| UnixStream::connect(path))
}

/// Calls `use_path` with a name for the writer's socket that fits a socket address.
pub fn with_socket_path<T>(state_dir: &Path, use_path: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    let path = state_dir.join(SOCKET_NAME);
    if SocketAddr::from_pathname(&path).is_ok() {
        return use_path(&path);
    }
    // Not in `TMPDIR`, which may be long itself.
    let private = Permissions::from_mode(0o700);
    let short = tempfile::Builder::new().prefix("shoal-").permissions(private).tempdir_in("/tmp")?;
    let link = short.path().join("state");
    symlink(state_dir, &link)?;
    use_path(&link.join(SOCKET_NAME))
}
