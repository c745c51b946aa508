//! `rustix::fs`, on a disk with one user and no extended attributes.

use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::path::Path;

pub use rustix::fs::{
    Access, AtFlags, CWD, FileType, Gid, Mode, OFlags, RawMode, RenameFlags, StatFs, Statx, StatxFlags,
    StatxTimestamp, Uid, XattrFlags, makedev,
};
use rustix::io::{Errno, Result};
use shoal_simulation_machine::disk::Rename;
use shoal_simulation_machine::files;

fn raw(descriptor: &impl AsFd) -> i32 {
    descriptor.as_fd().as_raw_fd()
}

fn text(path: &impl AsRef<Path>) -> &str {
    path.as_ref().to_str().expect("simulated paths are text")
}

fn checked<T>(result: shoal_simulation_machine::Result<T>) -> Result<T> {
    result.map_err(Errno::from_raw_os_error)
}

pub fn open(path: impl AsRef<Path>, flags: OFlags, mode: Mode) -> Result<OwnedFd> {
    openat(CWD, path, flags, mode)
}

pub fn openat(directory: impl AsFd, path: impl AsRef<Path>, flags: OFlags, mode: Mode) -> Result<OwnedFd> {
    let opened = checked(files::open(raw(&directory), text(&path), flags.bits() as i32, mode.bits()))?;
    // SAFETY: nothing else owns it, and `close` is the machine's.
    Ok(unsafe { OwnedFd::from_raw_fd(opened) })
}

pub fn statx(directory: impl AsFd, path: impl AsRef<Path>, _: AtFlags, _: StatxFlags) -> Result<Statx> {
    let stat = checked(files::stat(raw(&directory), text(&path)))?;
    // SAFETY: both are the kernel's `struct statx`.
    Ok(unsafe { std::mem::transmute_copy(&stat) })
}

pub fn statfs(_: &Path) -> Result<StatFs> {
    Err(Errno::NOSYS)
}

pub fn accessat(directory: impl AsFd, path: impl AsRef<Path>, _: Access, _: AtFlags) -> Result<()> {
    checked(files::stat(raw(&directory), text(&path))).map(drop)
}

pub fn mkdirat(directory: impl AsFd, path: impl AsRef<Path>, mode: Mode) -> Result<()> {
    checked(files::make_directory(raw(&directory), text(&path), mode.bits()))
}

pub fn renameat(from: impl AsFd, name: &str, to: impl AsFd, new_name: &str) -> Result<()> {
    renameat_with(from, name, to, new_name, RenameFlags::empty())
}

pub fn renameat_with(
    from: impl AsFd,
    name: &str,
    to: impl AsFd,
    new_name: &str,
    flags: RenameFlags,
) -> Result<()> {
    let how = match flags {
        RenameFlags::EXCHANGE => Rename::Exchange,
        RenameFlags::NOREPLACE => Rename::ToFree,
        _ => Rename::Over,
    };
    checked(files::rename((raw(&from), name), (raw(&to), new_name), how))
}

pub fn linkat(from: impl AsFd, name: &str, to: impl AsFd, new_name: &str, _: AtFlags) -> Result<()> {
    checked(files::link((raw(&from), name), (raw(&to), new_name)))
}

pub fn unlinkat(directory: impl AsFd, name: &str, _: AtFlags) -> Result<()> {
    checked(files::unlink(raw(&directory), name))
}

pub fn fsync(file: impl AsFd) -> Result<()> {
    checked(files::flush(raw(&file)))
}

pub fn fchmod(file: impl AsFd, mode: Mode) -> Result<()> {
    checked(files::set_mode(raw(&file), "", mode.bits()))
}

pub fn fchown(_: impl AsFd, _: Option<Uid>, _: Option<Gid>) -> Result<()> {
    Err(Errno::PERM)
}

pub fn flistxattr_query(_: impl AsFd) -> Result<usize> {
    Err(Errno::NOTSUP)
}

pub fn flistxattr<Buffer>(_: impl AsFd, _: Buffer) -> Result<usize> {
    Err(Errno::NOTSUP)
}

pub fn fgetxattr_query<Name>(_: impl AsFd, _: Name) -> Result<usize> {
    Err(Errno::NOTSUP)
}

pub fn fgetxattr<Name, Buffer>(_: impl AsFd, _: Name, _: Buffer) -> Result<usize> {
    Err(Errno::NOTSUP)
}

pub fn fsetxattr<Name>(_: impl AsFd, _: Name, _: &[u8], _: XattrFlags) -> Result<()> {
    Err(Errno::NOTSUP)
}

pub fn fremovexattr<Name>(_: impl AsFd, _: Name) -> Result<()> {
    Err(Errno::NOTSUP)
}
