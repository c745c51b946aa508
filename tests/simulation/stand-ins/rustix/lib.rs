//! rustix bypasses libc, so its calls are passed to the simulated machine here. Only what is named is offered:
//! a call that the writer newly uses fails to compile, rather than reaching the real disk.
#![cfg(target_os = "linux")]

pub mod fs;

pub use rustix::{buffer, io};

pub mod process {
    use rustix::fs::Mode;
    use rustix::io::Result;
    pub use rustix::process::{Pid, Resource, Rlimit, Signal, getpid, getrlimit, setsid};
    use shoal_simulation_machine as machine;

    pub fn umask(_: Mode) {}

    pub fn setrlimit(_: Resource, _: Rlimit) -> Result<()> {
        Ok(())
    }

    /// The writer signals only itself.
    pub fn kill_process(_: Pid, _: Signal) -> Result<()> {
        machine::exit()
    }
}
