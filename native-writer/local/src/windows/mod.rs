//! What a client and the writer share on Windows.

mod pipe;
pub mod security;

use std::io;

pub use pipe::{Pipe, Stream, connect};

/// For a call that gives zero on failure and leaves the cause with the thread.
pub fn succeeded(result: windows_sys::core::BOOL) -> io::Result<()> {
    if result == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// The text as Windows takes it, with a final zero.
pub fn wide(text: impl AsRef<std::ffi::OsStr>) -> Vec<u16> {
    std::os::windows::ffi::OsStrExt::encode_wide(text.as_ref()).chain([0]).collect()
}
