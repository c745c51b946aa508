//! The seam on Linux.

mod directory;
mod locks;
mod metadata;
mod private;
mod process;

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;

pub use directory::{Access, Directory, Pinned};
pub use locks::RangeLocks;
pub use metadata::{FileId, Kind, Stat, copy_metadata};
pub use private::{ensure_private_directory, listen, open_lock_file, per_user_place, private_file};
pub use process::*;

/// Reads at an offset, whatever the file's position.
pub fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    file.read_at(buffer, offset)
}

/// A hint to start writing these bytes to the disk. It waits for nothing, and a flush reports any error.
pub fn start_writeback(file: &File, bytes: Range<usize>) {
    use nix::libc::{SYNC_FILE_RANGE_WRITE, sync_file_range};
    // SAFETY: the descriptor is open, and no memory is passed.
    unsafe { sync_file_range(file.as_raw_fd(), bytes.start as _, bytes.len() as _, SYNC_FILE_RANGE_WRITE) };
}
