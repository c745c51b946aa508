//! Operations relative to an open directory, which no later rename or link above it can redirect.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::{self, AtFlags, Mode, OFlags, RenameFlags};
use rustix::io::Errno;

use super::metadata::to_mode;
use super::{Stat, system};
use crate::failpoints;
use crate::os::Access;

const NO_LINK: OFlags = OFlags::NOFOLLOW.union(OFlags::CLOEXEC);
const LIST: OFlags = NO_LINK.union(OFlags::DIRECTORY).union(OFlags::RDONLY);

pub struct Directory(OwnedFd);

impl Directory {
    /// Opens a real path. It fails if any component has become a link.
    pub fn open(path: &Path) -> io::Result<Self> {
        system::open_directory(path).map(Self)
    }

    pub fn stat(&self) -> io::Result<Stat> {
        Stat::of_descriptor(&self.0)
    }

    /// Does not follow a link.
    pub fn stat_entry(&self, name: &str) -> io::Result<Option<Stat>> {
        Stat::at(&self.0, Path::new(name))
    }

    /// Opens for reading. It follows no link, and does not wait if the entry has become a pipe.
    pub fn open_file(&self, name: &str) -> io::Result<File> {
        let flags = NO_LINK | OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY;
        Ok(fs::openat(&self.0, name, flags, Mode::empty())?.into())
    }

    pub fn may_write(&self, name: &str) -> io::Result<bool> {
        match fs::accessat(&self.0, name, fs::Access::WRITE_OK, AtFlags::empty()) {
            Ok(()) => Ok(true),
            Err(Errno::ACCESS | Errno::PERM) => Ok(false),
            Err(error) => Err(error.into()),
        }
    }

    /// Creates a file, open for reading and writing, under a name that must be free.
    pub fn create_file(&self, name: &str, access: Access) -> io::Result<File> {
        let mode = match access {
            Access::Private => Mode::from_raw_mode(0o600),
            Access::Umask(umask) => self.masked(0o666, umask),
            Access::Exactly(mode) => to_mode(mode & 0o777),
        };
        Ok(fs::openat(&self.0, name, NO_LINK | OFlags::RDWR | OFlags::CREATE | OFlags::EXCL, mode)?.into())
    }

    /// Opens a subdirectory, making it if need be. Syncing this directory is the caller's job.
    pub fn ensure_child(&self, name: &Path, umask: u32) -> io::Result<Self> {
        match fs::mkdirat(&self.0, name, self.masked(0o777, umask)) {
            Ok(()) | Err(Errno::EXIST) => Ok(Self(fs::openat(&self.0, name, LIST, Mode::empty())?)),
            Err(error) => Err(error.into()),
        }
    }

    /// The writer's own umask is empty. Under a default ACL the kernel would ignore the client's too.
    fn masked(&self, mode: u32, umask: u32) -> Mode {
        to_mode(if system::has_default_acl(&self.0) { mode } else { mode & !umask })
    }

    /// Swaps two entries atomically. It fails with `Unsupported` on a filesystem that cannot.
    pub fn exchange(&self, one: &str, other: &str) -> io::Result<()> {
        if failpoints::skips("exchange") {
            return Err(io::ErrorKind::Unsupported.into());
        }
        rename_with(self, one, self, other, RenameFlags::EXCHANGE)
    }

    /// Moves an entry atomically to a name that must be free. It fails with `Unsupported` as above.
    pub fn move_to_free(&self, name: &str, to: &Self, new_name: &str) -> io::Result<()> {
        rename_with(self, name, to, new_name, RenameFlags::NOREPLACE)
    }

    /// Moves an entry atomically over whatever has the new name.
    pub fn move_over(&self, name: &str, new_name: &str) -> io::Result<()> {
        Ok(fs::renameat(&self.0, name, &self.0, new_name)?)
    }

    /// Gives a file a second name, which must be free.
    pub fn link(&self, name: &str, new_name: &str) -> io::Result<()> {
        Ok(fs::linkat(&self.0, name, &self.0, new_name, AtFlags::empty())?)
    }

    pub fn remove(&self, name: &str) -> io::Result<()> {
        Ok(fs::unlinkat(&self.0, name, AtFlags::empty())?)
    }

    /// Makes the directory's entries durable.
    pub fn sync(&self) -> io::Result<()> {
        failpoints::at("sync_directory")?;
        if failpoints::skips("sync_directory") {
            return Ok(());
        }
        system::flush(&self.0)
    }
}

fn rename_with(
    from: &Directory,
    name: &str,
    to: &Directory,
    new_name: &str,
    flags: RenameFlags,
) -> io::Result<()> {
    let renamed = failpoints::at("rename_with_flags")
        .and_then(|()| Ok(fs::renameat_with(&from.0, name, &to.0, new_name, flags)?));
    renamed.map_err(|error| match Errno::from_io_error(&error) {
        Some(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => {
            io::Error::new(io::ErrorKind::Unsupported, "this filesystem has no rename that cannot overwrite")
        }
        _ => error,
    })
}
