//! Kernel locks on byte ranges of one file. They belong to the process, and end with it.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::Path;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};
use nix::libc;

const WRITE: libc::c_short = libc::F_WRLCK as _;
const UNLOCKED: libc::c_short = libc::F_UNLCK as _;

/// A process must open the file only once: closing any descriptor of it drops every lock.
pub struct RangeLocks(File);

impl RangeLocks {
    pub fn open(path: &Path) -> io::Result<Self> {
        super::open_lock_file(path).map(Self)
    }

    /// Locks the range, or leaves all as it was and returns the id of a process that holds part of it.
    pub fn try_lock(&self, range: Range<u64>) -> io::Result<Result<(), Option<u32>>> {
        loop {
            let mut request = describe(WRITE, &range);
            match fcntl(&self.0, FcntlArg::F_SETLK(&request)) {
                Ok(_) => return Ok(Ok(())),
                Err(Errno::EAGAIN | Errno::EACCES) => fcntl(&self.0, FcntlArg::F_GETLK(&mut request))?,
                Err(error) => return Err(error.into()),
            };
            if request.l_type != UNLOCKED {
                return Ok(Err(Some(request.l_pid as u32)));
            }
        }
    }

    pub fn unlock(&self, range: Range<u64>) {
        // A length of zero would mean the rest of the file. A failure leaves the lock until exit, which is safe.
        if !range.is_empty() {
            let _ = fcntl(&self.0, FcntlArg::F_SETLK(&describe(UNLOCKED, &range)));
        }
    }
}

fn describe(kind: libc::c_short, range: &Range<u64>) -> libc::flock {
    libc::flock {
        l_type: kind,
        l_whence: libc::SEEK_SET as libc::c_short,
        l_start: range.start as libc::off_t,
        l_len: (range.end - range.start) as libc::off_t,
        l_pid: 0,
    }
}
