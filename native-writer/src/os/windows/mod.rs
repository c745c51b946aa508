//! The seam on Windows.

mod directory;
mod handle;
mod locks;
mod metadata;
mod private;
mod process;

use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::ops::Range;
use std::os::windows::fs::FileExt;
use std::path::Path;

pub use directory::{Directory, Pinned};
pub use locks::RangeLocks;
pub use metadata::{Stat, copy_metadata};
pub use private::{
    Listener, Stream, ensure_private_directory, listen, open_lock_file, per_user_place, private_file,
};
pub use process::*;

use super::Kind;

/// Reads at an offset, and leaves the file's position as it was.
pub fn read_at(mut file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    let position = file.stream_position()?;
    let read = file.seek_read(buffer, offset);
    file.seek(SeekFrom::Start(position)).and(read)
}

/// Windows takes no such hint.
pub fn start_writeback(_file: &File, _bytes: Range<usize>) {}

/// Whether a path lies on another machine's disk. The real path of a mapped drive names its server.
pub fn is_remote(path: &Path) -> io::Result<bool> {
    Ok(path.canonicalize()?.to_string_lossy().starts_with(r"\\?\UNC\"))
}
