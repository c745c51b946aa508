//! Shoal's per-user daemon: it publishes files and commits the records that must hold across processes.
//!
//! A subject, such as [`claims`], is a module of handlers with a `register` function that [`router`] calls,
//! state in [`writer::Writer`], and tables from a migration in [`store`].

mod claims;
mod clock;
mod config;
mod connection;
mod delegation;
mod doctor;
mod failpoints;
mod feed;
mod files;
mod history;
mod identity;
mod incumbent;
mod log;
mod mail;
mod os;
mod ownership;
mod peers;
mod play;
mod refusal;
mod router;
mod serve;
mod sessions;
mod start;
mod state_dir;
mod store;
mod writer;

use std::process::ExitCode;

use writer::Lifetime;

const VERSION: &str = env!("CARGO_PKG_VERSION");

const USAGE: &str = "\
usage: shoal-writer start    make sure that a writer listens, and print where as JSON
       shoal-writer serve    be the writer until stopped, as a service does
       shoal-writer check    print as JSON what `shoal doctor` says of the state and the current directory

SHOAL_HOME names the state directory.";

/// Public for `tests/simulation`, which compiles this program as a library.
pub fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let words: Vec<_> = arguments.iter().map(|argument| argument.to_str().unwrap_or_default()).collect();
    match words[..] {
        ["start"] => start::run(),
        ["serve"] => serve::run(shoal_local::state_dir(), Lifetime::UntilStopped),
        ["serve", serve::ON_DEMAND, state_dir] => serve::run(Ok(state_dir.into()), Lifetime::UntilIdle),
        ["check"] => doctor::run(),
        ["--version"] => {
            println!("shoal-writer {VERSION}");
            ExitCode::SUCCESS
        }
        _ => {
            eprintln!("{USAGE}");
            ExitCode::from(2)
        }
    }
}
