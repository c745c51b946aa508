//! Directories, files and the socket that only this user may use.

use std::fs::{self, DirBuilder, File, OpenOptions, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

pub use interprocess::local_socket::tokio::Stream;
use interprocess::local_socket::traits::StreamCommon;
use interprocess::local_socket::traits::tokio::Listener as _;
use interprocess::local_socket::{self, GenericFilePath, ListenerOptions, ToFsName};
use nix::unistd::{Uid, User};

/// Creates the directory if it is missing. It repairs nothing: a refusal names the command that would.
pub fn ensure_private_directory(path: &Path) -> Result<(), String> {
    let shown = path.display();
    let quoted = format!("'{}'", shown.to_string().replace('\'', r"'\''"));
    let created = DirBuilder::new().recursive(true).mode(0o700).create(path);
    let found = path
        .symlink_metadata()
        .map_err(|error| format!("cannot create {shown}: {}", created.err().unwrap_or(error)))?;
    let user = Uid::effective().as_raw();
    if found.is_symlink() {
        Err(format!("{shown} is a symbolic link; set SHOAL_HOME to a real directory, or run: rm {quoted}"))
    } else if !found.is_dir() {
        Err(format!("{shown} is not a directory; run: mv {quoted} {quoted}.old"))
    } else if found.uid() != user {
        Err(format!(
            "{shown} belongs to user {}, not {user}; run: sudo chown -R {user} {quoted}",
            found.uid()
        ))
    } else if found.mode() & 0o777 != 0o700 {
        Err(format!(
            "{shown} has mode {:o} but must be private; run: chmod 700 {quoted}",
            found.mode() & 0o777
        ))
    } else {
        Ok(())
    }
}

/// A directory of this name that no environment variable moves: under the account's home, or in `/tmp` for an
/// account that has none of its own.
pub fn per_user_place(name: &str) -> PathBuf {
    let user = Uid::effective();
    let home = User::from_uid(user).ok().flatten().map(|account| account.dir);
    match home.filter(|home| home.metadata().is_ok_and(|found| found.uid() == user.as_raw())) {
        Some(home) => home.join(".local/state").join(name),
        None => PathBuf::from(format!("/tmp/{name}-{user}")),
    }
}

/// Options that create a missing file for this user alone.
pub fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.create(true).mode(0o600).custom_flags(nix::libc::O_NOFOLLOW);
    options
}

/// The file is write-only, because a process that could only read it could still lock it.
pub fn open_lock_file(path: &Path) -> io::Result<File> {
    private_file().write(true).mode(0o200).open(path)
}

pub struct Listener(local_socket::tokio::Listener);

/// Replaces any socket in the state directory.
pub fn listen(state_dir: &Path) -> io::Result<Listener> {
    shoal_local::with_socket_path(state_dir, |path| {
        fs::remove_file(path)
            .or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })?;
        let name = path.to_fs_name::<GenericFilePath>()?;
        let listener = ListenerOptions::new().name(name).reclaim_name(false).create_tokio()?;
        fs::set_permissions(path, Permissions::from_mode(0o600))?;
        Ok(Listener(listener))
    })
}

impl Listener {
    /// Hangs up on any user but this one and root, even if the directory's mode has since let them in.
    pub async fn accept(&self) -> io::Result<Stream> {
        loop {
            let stream = self.0.accept().await?;
            let peer = stream.peer_creds().ok().and_then(|peer| peer.euid()).map(Uid::from_raw);
            if peer.is_some_and(|peer| peer == Uid::effective() || peer.is_root()) {
                return Ok(stream);
            }
        }
    }
}
