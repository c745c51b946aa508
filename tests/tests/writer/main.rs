//! The real writer process, driven over its socket.

mod admission;
mod claims;
mod crashes;
#[cfg(target_os = "linux")] // It reads /proc.
mod crowds;
#[cfg(target_os = "linux")] // It mounts filesystems in a namespace.
mod disks;
mod exchange;
mod faults;
mod handover;
mod history;
mod identity;
mod lifecycle;
mod limits;
mod log;
mod mail;
mod mutation;
mod operations;
#[cfg(unix)] // Modes, owners and links. The same for Windows is in `windows`.
mod parity;
mod play;
mod races;
mod recovery;
mod scale;
#[cfg(any(windows, target_os = "macos"))] // On Linux two spellings are two files.
mod spelling;
#[cfg(windows)]
mod windows;

use shoal_wire::Refusal;
use shoal_wire::files::{Committed, FileState, Publication};

#[track_caller]
fn committed(result: Result<Publication, Refusal>) -> Committed {
    match result {
        Ok(Publication::Committed(committed)) => committed,
        other => panic!("not committed: {other:?}"),
    }
}

#[track_caller]
fn stale(result: Result<(Publication, Vec<u8>), Refusal>) -> (FileState, String) {
    match result {
        Ok((Publication::Stale(state), bytes)) => (state, String::from_utf8(bytes).unwrap()),
        other => panic!("not stale: {other:?}"),
    }
}

/// Says so where the test harness does not swallow it.
#[cfg(unix)]
fn not_run(reason: &str) {
    use std::io::Write;
    let test = std::thread::current();
    let line = format!("not run: {}: {reason}\n", test.name().unwrap_or_default());
    std::io::stderr().write_all(line.as_bytes()).unwrap();
}
