//! What Linux does in its own way.

use std::ffi::CStr;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::Path;

use rustix::fs::{self, AtFlags, Mode, OFlags, StatxFlags, StatxTimestamp};
use rustix::io::Errno;

use super::Stat;
use super::metadata::{kind_of, to_ns};
use crate::os::FileId;

/// They vouch for the old bytes, so that a copy would be false.
pub const UNCOPIED_ATTRIBUTES: [&CStr; 2] = [c"security.ima", c"security.evm"];

const DIRECTORY: OFlags = OFlags::DIRECTORY.union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);
const PASS_THROUGH: OFlags = DIRECTORY.union(OFlags::PATH);

/// A directory kept open only so that no other can take its inode number.
pub struct Pinned(OwnedFd);

impl Pinned {
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self(fs::open(path, PASS_THROUGH, Mode::empty())?))
    }

    pub fn stat(&self) -> io::Result<Stat> {
        Stat::of_descriptor(&self.0)
    }
}

/// It fails if any component is a link.
pub fn open_directory(path: &Path) -> io::Result<OwnedFd> {
    let mut names = path.iter();
    let last = names.next_back().ok_or(io::ErrorKind::InvalidInput)?;
    let mut above: Option<OwnedFd> = None;
    let step = |above: &Option<OwnedFd>, name, flags| match above {
        Some(above) => fs::openat(above, name, flags, Mode::empty()),
        None => fs::open(name, flags, Mode::empty()),
    };
    for name in names {
        above = Some(step(&above, name, PASS_THROUGH)?);
    }
    Ok(step(&above, last, DIRECTORY | OFlags::RDONLY)?)
}

pub fn stat(descriptor: impl AsFd) -> Result<Stat, Errno> {
    query(descriptor, Path::new(""), AtFlags::EMPTY_PATH)
}

pub fn stat_at(directory: impl AsFd, path: &Path) -> Result<Stat, Errno> {
    query(directory, path, AtFlags::SYMLINK_NOFOLLOW)
}

fn query(directory: impl AsFd, path: &Path, flags: AtFlags) -> Result<Stat, Errno> {
    let found = fs::statx(directory, path, flags, StatxFlags::BASIC_STATS | StatxFlags::BTIME)?;
    let ns = |at: StatxTimestamp| to_ns(at.tv_sec, at.tv_nsec.into());
    let has_birth = found.stx_mask & StatxFlags::BTIME.bits() != 0;
    Ok(Stat {
        device: fs::makedev(found.stx_dev_major, found.stx_dev_minor),
        id: FileId { inode: found.stx_ino, born_ns: has_birth.then(|| ns(found.stx_btime)) },
        kind: kind_of(found.stx_mode.into()),
        size: found.stx_size,
        mode: u32::from(found.stx_mode) & 0o7777,
        modified_ns: ns(found.stx_mtime),
        changed_ns: ns(found.stx_ctime),
        owner: found.stx_uid,
        group: found.stx_gid,
    })
}

pub fn has_default_acl(directory: impl AsFd) -> bool {
    fs::fgetxattr_query(directory, "system.posix_acl_default").is_ok()
}

/// Here an ACL is one of the extended attributes, and flags come from the directory.
pub fn copy_acl_and_flags(_from: &File, _to: &File) -> io::Result<()> {
    Ok(())
}

pub fn flush(descriptor: impl AsFd) -> io::Result<()> {
    Ok(fs::fsync(descriptor)?)
}

/// A hint to start writing these bytes to the disk. It waits for nothing, and a flush reports any error.
pub fn start_writeback(file: &File, bytes: Range<usize>) {
    use nix::libc::{SYNC_FILE_RANGE_WRITE, sync_file_range};
    // SAFETY: the descriptor is open, and no memory is passed.
    unsafe { sync_file_range(file.as_raw_fd(), bytes.start as _, bytes.len() as _, SYNC_FILE_RANGE_WRITE) };
}

/// Whether a path lies on another machine's disk.
pub fn is_remote(path: &Path) -> io::Result<bool> {
    /// The magic numbers of NFS, SMB, CIFS, SMB 2, 9P, Ceph, both AFS clients and Lustre.
    const REMOTE: [u32; 9] =
        [0x6969, 0x517b, 0xff534d42, 0xfe534d42, 0x1021997, 0xc36400, 0x5346414f, 0x6b414653, 0xbd00bd0];
    Ok(REMOTE.contains(&(fs::statfs(path)?.f_type as u32)))
}
