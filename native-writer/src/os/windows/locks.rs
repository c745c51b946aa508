//! Kernel locks on byte ranges of one file. They belong to the process, and end with it.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::windows::io::AsRawHandle;
use std::path::Path;

use parking_lot::Mutex;
use shoal_local::succeeded;
use windows_sys::Win32::Foundation::{ERROR_LOCK_VIOLATION, HANDLE};
use windows_sys::Win32::Storage::FileSystem::{LockFile, UnlockFile};
use windows_sys::core::BOOL;

/// Windows neither joins nor splits locks, so a range is locked as the pieces that are not held yet.
pub struct RangeLocks {
    file: File,
    /// In order.
    held: Mutex<Vec<Range<u64>>>,
}

impl RangeLocks {
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self { file: super::open_lock_file(path)?, held: Mutex::default() })
    }

    /// Locks the range, or leaves all as it was. Windows does not say which process is in the way.
    pub fn try_lock(&self, range: Range<u64>) -> io::Result<Result<(), Option<u32>>> {
        let mut held = self.held.lock();
        let (mut pieces, mut from) = (Vec::new(), range.start);
        for own in held.iter().filter(|own| own.start < range.end && range.start < own.end) {
            pieces.push(from..own.start);
            from = own.end;
        }
        pieces.push(from..range.end);
        pieces.retain(|piece| !piece.is_empty());
        for (at, piece) in pieces.iter().enumerate() {
            if let Err(error) = self.call(LockFile, piece) {
                pieces[..at].iter().for_each(|piece| _ = self.call(UnlockFile, piece));
                let is_taken = error.raw_os_error() == Some(ERROR_LOCK_VIOLATION as i32);
                return if is_taken { Ok(Err(None)) } else { Err(error) };
            }
        }
        held.extend(pieces);
        held.sort_by_key(|piece| piece.start);
        Ok(Ok(()))
    }

    /// Unlocks the pieces within the range. To keep part of a range afterwards, lock that part first.
    pub fn unlock(&self, range: Range<u64>) {
        let is_within = |piece: &Range<u64>| range.start <= piece.start && piece.end <= range.end;
        // A failure leaves the lock until exit, which is safe.
        self.held.lock().retain(|piece| !is_within(piece) || self.call(UnlockFile, piece).is_err());
    }

    fn call(
        &self,
        function: unsafe extern "system" fn(HANDLE, u32, u32, u32, u32) -> BOOL,
        piece: &Range<u64>,
    ) -> io::Result<()> {
        let [(at, at_high), (bytes, bytes_high)] =
            [piece.start, piece.end - piece.start].map(|number| (number as u32, (number >> 32) as u32));
        // SAFETY: the handle is open, and no memory is passed.
        succeeded(unsafe { function(self.file.as_raw_handle(), at, at_high, bytes, bytes_high) })
    }
}
