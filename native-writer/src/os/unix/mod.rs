//! The seam on Linux and macOS. What only one of them has is in `system`.

mod directory;
mod locks;
mod metadata;
mod private;
mod process;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod system;

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

pub use directory::Directory;
pub use locks::RangeLocks;
pub use metadata::{Stat, copy_metadata};
pub use private::{
    Listener, Stream, ensure_private_directory, listen, open_lock_file, per_user_place, private_file,
};
pub use process::*;
pub use system::{Pinned, is_remote, start_writeback};

/// Reads at an offset, whatever the file's position.
pub fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    file.read_at(buffer, offset)
}
