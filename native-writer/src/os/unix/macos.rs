//! What macOS does in its own way.

use std::ffi::{CStr, c_int, c_uint, c_void};
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::Path;
use std::ptr::NonNull;

use nix::libc;
use rustix::fs::{self, AtFlags, Mode, OFlags};
use rustix::io::Errno;

use super::Stat;
use super::metadata::{kind_of, to_ns};
use crate::os::FileId;

/// The system keeps these for itself, and lets no program set or remove them.
pub const UNCOPIED_ATTRIBUTES: [&CStr; 2] = [c"com.apple.provenance", c"com.apple.macl"];

/// The flags that a person chooses. The others forbid the change, or describe how the old bytes are stored.
const CHOSEN_FLAGS: u32 = libc::UF_HIDDEN | libc::UF_NODUMP;

const ACL_TYPE_EXTENDED: c_uint = 0x100;

unsafe extern "C" {
    fn acl_init(entries: c_int) -> *mut c_void;
    fn acl_get_fd_np(descriptor: c_int, kind: c_uint) -> *mut c_void;
    fn acl_set_fd_np(descriptor: c_int, acl: *mut c_void, kind: c_uint) -> c_int;
    fn acl_free(acl: *mut c_void) -> c_int;
}

/// A directory's identity. APFS gives no inode number twice, so nothing need be kept open.
pub struct Pinned(Stat);

impl Pinned {
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self(stat_at(fs::CWD, path)?))
    }

    pub fn stat(&self) -> io::Result<Stat> {
        Ok(self.0)
    }
}

/// It fails if any component is a link.
pub fn open_directory(path: &Path) -> io::Result<OwnedFd> {
    let no_link_anywhere = OFlags::from_bits_retain(libc::O_NOFOLLOW_ANY as u32);
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC | no_link_anywhere;
    let opened = fs::open(path, flags, Mode::empty());
    Ok(opened.map_err(|error| if error == Errno::LOOP { Errno::NOTDIR } else { error })?)
}

pub fn stat(descriptor: impl AsFd) -> Result<Stat, Errno> {
    fs::fstat(descriptor).map(convert)
}

pub fn stat_at(directory: impl AsFd, path: &Path) -> Result<Stat, Errno> {
    fs::statat(directory, path, AtFlags::SYMLINK_NOFOLLOW).map(convert)
}

fn convert(found: fs::Stat) -> Stat {
    // Where a filesystem keeps no time of birth, it gives none after 1970.
    let born = (found.st_birthtime > 0).then(|| to_ns(found.st_birthtime, found.st_birthtime_nsec));
    Stat {
        device: found.st_dev as u64,
        id: FileId { inode: found.st_ino, born_ns: born },
        kind: kind_of(found.st_mode),
        size: found.st_size as u64,
        mode: u32::from(found.st_mode) & 0o7777,
        modified_ns: to_ns(found.st_mtime, found.st_mtime_nsec),
        changed_ns: to_ns(found.st_ctime, found.st_ctime_nsec),
        owner: found.st_uid,
        group: found.st_gid,
    }
}

/// Here an inherited ACL adds to the mode, and the umask always counts.
pub fn has_default_acl(_directory: impl AsFd) -> bool {
    false
}

/// `fcopyfile` would keep the entries that the new file inherited, and drop those that the old one did.
pub fn copy_acl_and_flags(from: &File, to: &File) -> io::Result<()> {
    let flags = fs::fstat(from)?.st_flags & CHOSEN_FLAGS;
    // SAFETY: the descriptor is open, and no memory is passed.
    if flags != 0 && unsafe { libc::fchflags(to.as_raw_fd(), flags) } != 0 {
        return Err(io::Error::last_os_error());
    }
    match Acl::of(from)? {
        Some(wanted) => wanted.apply(to),
        // SAFETY: it only allocates.
        None if Acl::of(to)?.is_some() => Acl::own(unsafe { acl_init(0) })?.apply(to),
        None => Ok(()),
    }
}

struct Acl(NonNull<c_void>);

impl Acl {
    fn own(made: *mut c_void) -> io::Result<Self> {
        NonNull::new(made).map(Self).ok_or_else(io::Error::last_os_error)
    }

    fn of(file: &File) -> io::Result<Option<Self>> {
        // SAFETY: the descriptor is open.
        match Self::own(unsafe { acl_get_fd_np(file.as_raw_fd(), ACL_TYPE_EXTENDED) }) {
            Err(error) if matches!(error.raw_os_error(), Some(libc::ENOENT | libc::ENOTSUP)) => Ok(None),
            found => found.map(Some),
        }
    }

    fn apply(&self, file: &File) -> io::Result<()> {
        // SAFETY: the descriptor is open, and the list is valid.
        match unsafe { acl_set_fd_np(file.as_raw_fd(), self.0.as_ptr(), ACL_TYPE_EXTENDED) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

impl Drop for Acl {
    fn drop(&mut self) {
        // SAFETY: the list is ours, and is not used again.
        unsafe { acl_free(self.0.as_ptr()) };
    }
}

/// `fsync` would leave the bytes in the drive's own cache. `File::sync_all` makes this call too.
pub fn flush(descriptor: impl AsFd) -> io::Result<()> {
    Ok(fs::fcntl_fullfsync(descriptor)?)
}

/// macOS takes no such hint.
pub fn start_writeback(_file: &File, _bytes: Range<usize>) {}

/// Whether a path lies on another machine's disk.
pub fn is_remote(path: &Path) -> io::Result<bool> {
    Ok(fs::statfs(path)?.f_flags & libc::MNT_LOCAL as u32 == 0)
}
