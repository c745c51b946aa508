//! The writer's calls on files, with Linux's meanings.

use libc::{AT_FDCWD, EBADF, EEXIST, EISDIR, ENOENT, ENOTDIR, EWOULDBLOCK};

use crate::calls::{Call, enter};
use crate::disk::{Entry, Node, ROOT, Rename, disk};
use crate::{Pid, Result, machine, random, this_process, trace};

/// The owner of every file and process.
pub const USER: u32 = 54_321;

/// Above every real descriptor, so that a call which bypasses the simulation fails.
const FIRST_DESCRIPTOR: i32 = 1 << 30;

struct Open {
    process: Pid,
    node: Node,
    /// For the trace.
    path: String,
    position: usize,
    appends: bool,
    has_lock: bool,
}

#[derive(Default)]
pub(crate) struct Table(std::collections::BTreeMap<i32, Open>, i32);

fn with<T>(descriptor: i32, work: impl FnOnce(&mut Open) -> T) -> Result<T> {
    machine().files.borrow_mut().0.get_mut(&descriptor).map(work).ok_or(EBADF)
}

pub(crate) fn node(descriptor: i32) -> Result<Node> {
    if descriptor == AT_FDCWD { Ok(ROOT) } else { with(descriptor, |open| open.node) }
}

fn name(descriptor: i32) -> String {
    with(descriptor, |open| open.path.clone()).unwrap_or_default()
}

fn entry(directory: i32, path: &str) -> Result<Entry> {
    disk().entry(node(directory)?, path)
}

pub(crate) fn find(directory: i32, path: &str) -> Result<Node> {
    disk().find(node(directory)?, path)
}

pub fn open(directory: i32, path: &str, flags: i32, mode: u32) -> Result<i32> {
    let has = |flag| flags & flag == flag;
    // SQLite asks for this under a static lock, so it must not wait.
    if path == "/dev/urandom" {
        return Err(ENOENT);
    }
    enter(match flags {
        _ if has(libc::O_CREAT) => Call::Write,
        _ if has(libc::O_PATH) => Call::Stat,
        _ => Call::Read,
    })?;
    let node = match find(directory, path) {
        Ok(_) if has(libc::O_CREAT | libc::O_EXCL) => return Err(EEXIST),
        Err(ENOENT) if has(libc::O_CREAT) => {
            trace!("create {path}");
            let entry = entry(directory, path)?;
            disk().create(entry, libc::S_IFREG | mode)?
        }
        found => found?,
    };
    match disk().inode(node).is_directory() {
        true if flags & libc::O_ACCMODE != libc::O_RDONLY => return Err(EISDIR),
        false if has(libc::O_DIRECTORY) => return Err(ENOTDIR),
        _ => {}
    }
    if has(libc::O_TRUNC) {
        disk().modify(node).resize(0);
    }
    disk().inode_mut(node).descriptors += 1;
    let (process, path, appends) = (this_process(), path.into(), has(libc::O_APPEND));
    let Table(table, opened) = &mut *machine().files.borrow_mut();
    *opened += 1;
    table.insert(
        FIRST_DESCRIPTOR + *opened,
        Open { process, node, path, position: 0, appends, has_lock: false },
    );
    Ok(FIRST_DESCRIPTOR + *opened)
}

pub(crate) fn close(descriptor: i32) -> Result<()> {
    let open = machine().files.borrow_mut().0.remove(&descriptor).ok_or(EBADF)?;
    disk().inode_mut(open.node).descriptors -= 1;
    Ok(())
}

pub(crate) fn close_all(process: Pid) {
    for (_, open) in machine().files.borrow_mut().0.extract_if(.., |_, open| open.process == process) {
        disk().inode_mut(open.node).descriptors -= 1;
    }
}

pub(crate) fn try_lock(descriptor: i32) -> Result<()> {
    let node = node(descriptor)?;
    if machine().files.borrow().0.values().any(|open| open.node == node && open.has_lock) {
        return Err(EWOULDBLOCK);
    }
    with(descriptor, |open| open.has_lock = true)
}

pub(crate) fn seek(descriptor: i32, offset: i64, whence: i32) -> Result<usize> {
    with(descriptor, |open| {
        let base = match whence {
            libc::SEEK_SET => 0,
            libc::SEEK_CUR => open.position,
            _ => disk().inode(open.node).bytes().length(),
        };
        open.position = base.strict_add_signed(offset as isize);
        open.position
    })
}

/// With no offset, at the descriptor's position.
pub(crate) fn read(descriptor: i32, buffer: &mut [u8], offset: Option<usize>) -> Result<usize> {
    enter(Call::Read)?;
    with(descriptor, |open| {
        let count = disk().inode(open.node).bytes().read(offset.unwrap_or(open.position), buffer);
        open.position += if offset.is_none() { count } else { 0 };
        count
    })
}

/// One that fails may have written a part.
pub(crate) fn write(descriptor: i32, bytes: &[u8], offset: Option<usize>) -> Result<usize> {
    let appends = with(descriptor, |open| open.appends)?;
    // The only long run of appends is the zeros that size SQLite's log. They would draw most of the faults.
    let allowed = if appends && !random::one_in(128) { Ok(()) } else { enter(Call::Write) };
    let bytes =
        if allowed.is_ok() { bytes } else { &bytes[..random::below(bytes.len() as u64 + 1) as usize / 2] };
    with(descriptor, |open| {
        let mut disk = disk();
        let pages = disk.modify(open.node);
        let at = if appends { pages.length() } else { offset.unwrap_or(open.position) };
        pages.write(at, bytes);
        open.position = if offset.is_none() { at + bytes.len() } else { open.position };
    })?;
    allowed.map(|()| bytes.len())
}

pub(crate) fn truncate(descriptor: i32, length: usize) -> Result<()> {
    enter(Call::Write)?;
    disk().modify(node(descriptor)?).resize(length);
    Ok(())
}

/// For a call that, when it reports an error, may yet have had its effect.
fn uncertain(call: Call, effect: impl FnOnce() -> Result<()>) -> Result<()> {
    match enter(call) {
        Err(errno) if !random::one_in(4) => Err(errno),
        allowed => allowed.and(effect()),
    }
}

pub fn flush(descriptor: i32) -> Result<()> {
    uncertain(Call::Flush, || {
        trace!("flush {}", name(descriptor));
        disk().flush(node(descriptor)?);
        Ok(())
    })
}

pub fn rename((from, path): (i32, &str), (to, new_path): (i32, &str), how: Rename) -> Result<()> {
    uncertain(Call::Rename, || {
        let (from, to) = (entry(from, path)?, entry(to, new_path)?);
        let result = disk().rename(from, to, how);
        trace!(
            "{} {path} {new_path}: {result:?}",
            if how == Rename::Exchange { "exchange" } else { "rename" }
        );
        result
    })
}

pub fn link((from, path): (i32, &str), (to, new_path): (i32, &str)) -> Result<()> {
    uncertain(Call::Rename, || {
        trace!("link {path} {new_path}");
        let (node, entry) = (find(from, path)?, entry(to, new_path)?);
        disk().link(node, entry)
    })
}

pub fn unlink(directory: i32, path: &str) -> Result<()> {
    uncertain(Call::Rename, || {
        let entry = entry(directory, path)?;
        disk().unlink(entry)?;
        trace!("unlink {path}");
        Ok(())
    })
}

pub fn make_directory(directory: i32, path: &str, mode: u32) -> Result<()> {
    enter(Call::Write)?;
    let entry = entry(directory, path)?;
    disk().create(entry, libc::S_IFDIR | mode)?;
    trace!("mkdir {path}");
    Ok(())
}

pub fn set_mode(directory: i32, path: &str, mode: u32) -> Result<()> {
    enter(Call::Write)?;
    let node = find(directory, path)?;
    disk().set_mode(node, mode);
    Ok(())
}

pub(crate) fn list(path: &str) -> Result<Vec<String>> {
    enter(Call::Read)?;
    let node = find(AT_FDCWD, path)?;
    Ok(disk().inode(node).names())
}

/// An empty path names the descriptor itself.
pub fn stat(directory: i32, path: &str) -> Result<libc::statx> {
    enter(Call::Stat)?;
    find(directory, path).map(describe)
}

pub(crate) fn describe(node: Node) -> libc::statx {
    let disk = disk();
    let inode = disk.inode(node);
    // SAFETY: it is plain numbers.
    let mut stat: libc::statx = unsafe { std::mem::zeroed() };
    stat.stx_mask =
        libc::STATX_BASIC_STATS | if disk.traits.lacks_birth_times { 0 } else { libc::STATX_BTIME };
    (stat.stx_ino, stat.stx_mode, stat.stx_nlink) = (inode.number, inode.mode as u16, 1);
    (stat.stx_uid, stat.stx_gid, stat.stx_blksize) = (USER, USER, 4096);
    stat.stx_size = inode.bytes().length() as u64;
    for (field, time) in [
        (&mut stat.stx_btime, inode.born),
        (&mut stat.stx_mtime, inode.modified),
        (&mut stat.stx_ctime, inode.changed),
    ] {
        (field.tv_sec, field.tv_nsec) = (time.as_secs() as i64, time.subsec_nanos());
    }
    stat
}
