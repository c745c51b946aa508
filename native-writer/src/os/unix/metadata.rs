//! What a file is, besides its bytes.

use std::ffi::CStr;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::Path;

use rustix::buffer::spare_capacity;
use rustix::fs::{self, FileType, Gid, Mode, RawMode, Uid, XattrFlags};
use rustix::io::Errno;

use super::system;
use crate::os::{FileId, Kind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stat {
    pub device: u64,
    pub id: FileId,
    pub kind: Kind,
    pub size: u64,
    pub mode: u32,
    pub modified_ns: i64,
    pub changed_ns: i64,
    pub(super) owner: u32,
    pub(super) group: u32,
}

impl Stat {
    /// Does not follow a link in the last component.
    pub fn of_path(path: &Path) -> io::Result<Option<Self>> {
        Self::at(fs::CWD, path)
    }

    pub fn of_file(file: &File) -> io::Result<Self> {
        Self::of_descriptor(file)
    }

    pub fn is_same_file(&self, other: &Self) -> bool {
        (self.device, self.id) == (other.device, other.id)
    }

    pub fn has_same_access(&self, other: &Self) -> bool {
        (self.mode, self.owner, self.group) == (other.mode, other.owner, other.group)
    }

    pub fn is_read_only(&self) -> bool {
        self.mode & 0o222 == 0
    }

    pub(super) fn of_descriptor(descriptor: impl AsFd) -> io::Result<Self> {
        Ok(system::stat(descriptor)?)
    }

    pub(super) fn at(directory: impl AsFd, path: &Path) -> io::Result<Option<Self>> {
        match system::stat_at(directory, path) {
            Ok(stat) => Ok(Some(stat)),
            Err(Errno::NOENT | Errno::NOTDIR) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }
}

pub(super) fn to_mode(bits: u32) -> Mode {
    Mode::from_raw_mode(bits as RawMode)
}

pub(super) fn kind_of(mode: RawMode) -> Kind {
    match FileType::from_raw_mode(mode) {
        FileType::RegularFile => Kind::File,
        FileType::Directory => Kind::Directory,
        FileType::Symlink => Kind::Link,
        _ => Kind::Special,
    }
}

pub(super) fn to_ns(seconds: i64, nanoseconds: i64) -> i64 {
    seconds.saturating_mul(1_000_000_000).saturating_add(nanoseconds)
}

/// Gives `to` the owner, group, extended attributes, ACL and mode of `from`, or fails naming what it could not.
/// Call it after the last write, which would clear the setuid and setgid bits.
pub fn copy_metadata(from: &File, wanted: &Stat, to: &File) -> io::Result<()> {
    let cannot_keep = |what: &str, error: io::Error| {
        io::Error::new(error.kind(), format!("a new version could not keep its {what}: {error}"))
    };
    let fresh = Stat::of_file(to)?;
    if (fresh.owner, fresh.group) != (wanted.owner, wanted.group) {
        fs::fchown(to, Some(Uid::from_raw(wanted.owner)), Some(Gid::from_raw(wanted.group)))
            .map_err(|error| cannot_keep("owner and group", error.into()))?;
    }
    copy_attributes(from, to).map_err(|error| cannot_keep("extended attributes", error.into()))?;
    if fresh.mode != wanted.mode {
        fs::fchmod(to, to_mode(wanted.mode)).map_err(|error| cannot_keep("mode", error.into()))?;
    }
    // The kernel silently drops setgid for a user outside the group.
    if wanted.mode > 0o777 && Stat::of_file(to)?.mode != wanted.mode {
        return Err(cannot_keep("mode", Errno::PERM.into()));
    }
    system::copy_acl_and_flags(from, to).map_err(|error| cannot_keep("ACL and flags", error))
}

fn copy_attributes(from: &File, to: &File) -> Result<(), Errno> {
    let (wanted, inherited) = (list_attributes(from)?, list_attributes(to)?);
    for name in names(&inherited).filter(|name| names(&wanted).all(|other| other != *name)) {
        fs::fremovexattr(to, name)?;
    }
    for name in names(&wanted) {
        let value = read_attribute(from, name)?;
        // Setting a security label may be forbidden even when it changes nothing.
        if read_attribute(to, name).ok().as_ref() != Some(&value) {
            fs::fsetxattr(to, name, &value, XattrFlags::empty())?;
        }
    }
    Ok(())
}

fn names(list: &[u8]) -> impl Iterator<Item = &CStr> {
    let names =
        list.split_inclusive(|byte| *byte == 0).filter_map(|name| CStr::from_bytes_with_nul(name).ok());
    names.filter(|name| !system::UNCOPIED_ATTRIBUTES.contains(name))
}

fn list_attributes(file: &File) -> Result<Vec<u8>, Errno> {
    let mut list = match fs::flistxattr_query(file) {
        Ok(0) | Err(Errno::NOTSUP) => return Ok(Vec::new()),
        size => Vec::with_capacity(size?),
    };
    fs::flistxattr(file, spare_capacity(&mut list))?;
    Ok(list)
}

fn read_attribute(file: &File, name: &CStr) -> Result<Vec<u8>, Errno> {
    let mut value = Vec::with_capacity(fs::fgetxattr_query(file, name)?.max(1));
    fs::fgetxattr(file, name, spare_capacity(&mut value))?;
    Ok(value)
}
