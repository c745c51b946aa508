//! The process itself: what it inherits, and how it ends.

use std::ffi::OsStr;
use std::io::{self, PipeReader};
use std::os::fd::RawFd;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use rustix::process::{self, Resource, Rlimit};
use tokio::signal::unix::{SignalKind, signal};

/// Closes all but the standard streams. Call it before anything else is opened.
pub fn close_inherited_descriptors() {
    let entries = std::fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    let open: Vec<RawFd> = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    for descriptor in open.into_iter().filter(|descriptor| *descriptor > 2) {
        // SAFETY: nothing in this process owns a descriptor yet. The listing's own is closed already.
        unsafe { nix::libc::close(descriptor) };
    }
}

/// From here on every mode is given in full.
pub fn clear_umask() {
    process::umask(rustix::fs::Mode::empty());
}

pub fn raise_descriptor_limit() {
    let maximum = process::getrlimit(Resource::Nofile).maximum;
    // macOS has no maximum, but refuses more than `OPEN_MAX`. The inherited limit serves if this is refused.
    let _ = process::setrlimit(Resource::Nofile, Rlimit { current: maximum.or(Some(10_240)), maximum });
}

/// Runs this program again, with nothing of this process: no terminal, process group, directory or variable.
/// Gives its standard output.
pub fn spawn_detached(arguments: &[&OsStr]) -> io::Result<PipeReader> {
    let (output, input) = io::pipe()?;
    let mut command = Command::new(std::env::current_exe()?);
    command.args(arguments).env_clear().current_dir("/");
    command.stdin(Stdio::null()).stdout(input).stderr(Stdio::null());
    // SAFETY: setsid is async-signal-safe.
    unsafe { command.pre_exec(|| Ok(process::setsid().map(drop)?)) };
    command.spawn().map(|_| output)
}

/// Resolves when the system or a person asks the process to end.
pub fn termination() -> io::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(feature = "failpoints")]
pub fn kill_self() -> ! {
    let _ = process::kill_process(process::getpid(), process::Signal::KILL);
    std::process::abort()
}
