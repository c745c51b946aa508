//! The standard library, with threads and channels that run on the simulated machine.
#![cfg(target_os = "linux")]

pub use ::std::*;

pub mod env {
    pub use ::std::env::*;
    use ::std::ffi::OsString;

    pub const STATE_DIR: &str = "/simulated/state";

    pub fn args_os() -> impl Iterator<Item = OsString> {
        ["shoal-writer", "serve", "--on-demand", STATE_DIR].into_iter().map(OsString::from)
    }
}

pub mod panic {
    pub use ::std::panic::*;

    /// The simulation keeps its own hook, which ends the run.
    pub fn set_hook(_: Box<dyn Fn(&::std::panic::PanicHookInfo) + Send + Sync>) {}
}

pub mod process {
    pub use ::std::process::*;

    pub fn exit(_code: i32) -> ! {
        shoal_simulation_machine::exit()
    }
}

pub mod sync {
    pub use ::std::sync::{Arc, LazyLock, OnceLock, Weak, atomic};

    pub use crate::channel as mpsc;
}

#[doc(hidden)]
pub mod channel;
pub mod thread;
