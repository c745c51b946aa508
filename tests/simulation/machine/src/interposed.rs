//! Replaces libc's functions in any program that links this crate, so that `std::fs`, `std::time` and SQLite's
//! own Unix layer run unchanged on the machine. On any other thread they are libc's.

use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::{mem, ptr, slice};

use libc::{AT_FDCWD, mode_t, off64_t, size_t, ssize_t};

use crate::disk::{Node, Rename};
use crate::files::{self, USER};
use crate::{MACHINE, Result, now, random, scheduler, this_process, unix_time};

/// Above all that Linux gives out, so that asking after a simulated process never finds a real one.
const FIRST_PROCESS_ID: c_int = 10_000_000;

/// What a function returns beside an `errno`.
trait Failing {
    const FAILED: Self;
}

impl Failing for i32 {
    const FAILED: Self = -1;
}

impl Failing for i64 {
    const FAILED: Self = -1;
}

impl Failing for isize {
    const FAILED: Self = -1;
}

impl<T> Failing for *mut T {
    const FAILED: Self = ptr::null_mut();
}

/// Variadic functions are given their longest form, which Linux's calling conventions pass alike.
macro_rules! interpose {
    ($(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty $body:block)*) => {$(
        #[unsafe(no_mangle)]
        #[allow(unused_unsafe)]
        unsafe extern "C" fn $name($($argument: $type),*) -> $result {
            // SAFETY: the caller keeps the contract of libc's function of this name.
            unsafe {
                if MACHINE.get().is_none() {
                    let real = libc::dlsym(libc::RTLD_NEXT, concat!(stringify!($name), "\0").as_ptr().cast());
                    let real = mem::transmute::<*mut c_void, unsafe extern "C" fn($($type),*) -> $result>(real);
                    return real($($argument),*);
                }
                let simulated = || -> Result<$result> { $body };
                simulated().unwrap_or_else(|errno| {
                    *libc::__errno_location() = errno;
                    Failing::FAILED
                })
            }
        }
    )*};
}

type Path = *const c_char;

unsafe fn text<'a>(path: Path) -> &'a str {
    unsafe { CStr::from_ptr(path) }.to_str().expect("simulated paths are text")
}

fn zero(result: Result<()>) -> Result<c_int> {
    result.map(|()| 0)
}

fn write_or_print(descriptor: c_int, bytes: &[u8]) -> Result<ssize_t> {
    match descriptor {
        libc::STDOUT_FILENO | libc::STDERR_FILENO => scheduler::print(&String::from_utf8_lossy(bytes)),
        _ => drop(files::write(descriptor, bytes, None)?),
    }
    Ok(bytes.len() as ssize_t)
}

/// Only SQLite asks in this form, at times under a static lock, so it takes no time. SQLite keeps its locks in
/// a static by device and inode, so each process sees a device of its own.
fn old_stat(node: Node, out: &mut libc::stat64) -> Result<c_int> {
    let stat = files::describe(node);
    // SAFETY: it is plain numbers.
    *out = unsafe { mem::zeroed() };
    (out.st_dev, out.st_ino, out.st_mode) = (this_process().0 as _, stat.stx_ino, stat.stx_mode.into());
    (out.st_nlink, out.st_uid, out.st_gid) = (1, USER, USER);
    (out.st_size, out.st_blksize) = (stat.stx_size as _, stat.stx_blksize as _);
    Ok(0)
}

struct Listing {
    names: Vec<String>,
    entry: libc::dirent64,
}

interpose! {
    fn open64(path: Path, flags: c_int, mode: mode_t) -> c_int {
        files::open(AT_FDCWD, text(path), flags, mode)
    }
    fn close(descriptor: c_int) -> c_int { zero(files::close(descriptor)) }
    fn read(descriptor: c_int, buffer: *mut u8, count: size_t) -> ssize_t {
        Ok(files::read(descriptor, slice::from_raw_parts_mut(buffer, count), None)? as _)
    }
    fn pread64(descriptor: c_int, buffer: *mut u8, count: size_t, at: off64_t) -> ssize_t {
        Ok(files::read(descriptor, slice::from_raw_parts_mut(buffer, count), Some(at as _))? as _)
    }
    fn write(descriptor: c_int, bytes: *const u8, count: size_t) -> ssize_t {
        write_or_print(descriptor, slice::from_raw_parts(bytes, count))
    }
    fn writev(descriptor: c_int, runs: *const libc::iovec, count: c_int) -> ssize_t {
        let runs = slice::from_raw_parts(runs, count as _).iter();
        let runs: Vec<&[u8]> = runs.map(|run| slice::from_raw_parts(run.iov_base.cast(), run.iov_len)).collect();
        write_or_print(descriptor, &runs.concat())
    }
    fn pwrite64(descriptor: c_int, bytes: *const u8, count: size_t, at: off64_t) -> ssize_t {
        Ok(files::write(descriptor, slice::from_raw_parts(bytes, count), Some(at as _))? as _)
    }
    fn lseek64(descriptor: c_int, offset: off64_t, whence: c_int) -> off64_t {
        Ok(files::seek(descriptor, offset, whence)? as _)
    }
    fn ftruncate64(descriptor: c_int, length: off64_t) -> c_int { zero(files::truncate(descriptor, length as _)) }
    fn fsync(descriptor: c_int) -> c_int { zero(files::flush(descriptor)) }
    fn fdatasync(descriptor: c_int) -> c_int { zero(files::flush(descriptor)) }
    fn sync_file_range(_descriptor: c_int, _at: off64_t, _count: off64_t, _flags: c_uint) -> c_int { Ok(0) }

    fn flock(descriptor: c_int, _operation: c_int) -> c_int { zero(files::try_lock(descriptor)) }
    // Only the elected writer locks ranges, so every such lock is granted.
    fn fcntl(descriptor: c_int, _command: c_int, _argument: usize) -> c_int { files::node(descriptor).map(|_| 0) }
    fn fcntl64(descriptor: c_int, _command: c_int, _argument: usize) -> c_int { files::node(descriptor).map(|_| 0) }

    fn mkdir(path: Path, mode: mode_t) -> c_int { zero(files::make_directory(AT_FDCWD, text(path), mode)) }
    fn unlink(path: Path) -> c_int { zero(files::unlink(AT_FDCWD, text(path))) }
    fn rename(from: Path, to: Path) -> c_int {
        zero(files::rename((AT_FDCWD, text(from)), (AT_FDCWD, text(to)), Rename::Over))
    }
    fn chmod(path: Path, mode: mode_t) -> c_int { zero(files::set_mode(AT_FDCWD, text(path), mode)) }
    fn fchmod(descriptor: c_int, mode: mode_t) -> c_int { zero(files::set_mode(descriptor, "", mode)) }

    fn statx(directory: c_int, path: Path, _flags: c_int, _mask: c_uint, out: *mut libc::statx) -> c_int {
        // This is how std asks whether the call exists.
        if path.is_null() {
            return Err(libc::EFAULT);
        }
        zero(files::stat(directory, text(path)).map(|stat| out.write(stat)))
    }
    fn stat64(path: Path, out: *mut libc::stat64) -> c_int { old_stat(files::find(AT_FDCWD, text(path))?, &mut *out) }
    fn lstat64(path: Path, out: *mut libc::stat64) -> c_int { old_stat(files::find(AT_FDCWD, text(path))?, &mut *out) }
    fn fstat64(descriptor: c_int, out: *mut libc::stat64) -> c_int { old_stat(files::node(descriptor)?, &mut *out) }
    fn access(path: Path, _mode: c_int) -> c_int { files::find(AT_FDCWD, text(path)).map(|_| 0) }
    // There are no links, and std passes no buffer.
    fn realpath(path: Path, _buffer: *mut c_char) -> *mut c_char {
        files::stat(AT_FDCWD, text(path)).map(|_| libc::strdup(path))
    }

    fn opendir(path: Path) -> *mut Listing {
        Ok(Box::into_raw(Box::new(Listing { names: files::list(text(path))?, entry: mem::zeroed() })))
    }
    fn readdir64(listing: *mut Listing) -> *mut libc::dirent64 {
        let Listing { names, entry } = &mut *listing;
        let name = CString::new(names.pop().ok_or(0)?).expect("a name has no NUL");
        libc::strcpy(entry.d_name.as_mut_ptr(), name.as_ptr());
        Ok(entry)
    }
    fn dirfd(_listing: *mut Listing) -> c_int { Ok(AT_FDCWD) }
    fn closedir(listing: *mut Listing) -> c_int {
        drop(Box::from_raw(listing));
        Ok(0)
    }

    // A writer that loses the election finds nobody to take over from.
    fn socket(_domain: c_int, _kind: c_int, _protocol: c_int) -> c_int { Err(libc::ECONNREFUSED) }

    fn clock_gettime(clock: libc::clockid_t, out: *mut libc::timespec) -> c_int {
        let time = if clock == libc::CLOCK_REALTIME { unix_time() } else { now() };
        out.write(libc::timespec { tv_sec: time.as_secs() as _, tv_nsec: time.subsec_nanos().into() });
        Ok(0)
    }
    fn time(out: *mut libc::time_t) -> libc::time_t {
        let seconds = unix_time().as_secs() as _;
        out.as_mut().into_iter().for_each(|out| *out = seconds);
        Ok(seconds)
    }
    fn getrandom(buffer: *mut u8, count: size_t, _flags: c_uint) -> ssize_t {
        if count > 0 {
            random::fill(slice::from_raw_parts_mut(buffer, count));
        }
        Ok(count as _)
    }
    fn getpid() -> libc::pid_t { Ok(FIRST_PROCESS_ID + this_process().0 as c_int) }
    fn geteuid() -> c_int { Ok(USER as _) }
    fn getpwuid_r(_user: c_uint, _entry: usize, _buffer: usize, _size: size_t, found: *mut usize) -> c_int {
        found.write(0);
        Ok(0)
    }
}
