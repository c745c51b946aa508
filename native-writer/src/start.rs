//! `shoal-writer start`: connect first, and let the lock pick among those who then spawn a writer.

use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::process::ExitCode;
use std::thread;
use std::time::Duration;

use shoal_wire::handshake::{Started, is_newer};

use crate::incumbent::{Incumbent, Unmet, patiently};
use crate::serve::{Launch, ON_DEMAND};
use crate::state_dir::StateDir;
use crate::{VERSION, os, ownership};

const RETRY_FIRST: Duration = Duration::from_millis(2);
const RETRY_MAX: Duration = Duration::from_millis(200);

pub fn run() -> ExitCode {
    os::close_inherited_descriptors();
    os::clear_umask();
    let started = outcome();
    println!("{}", serde_json::to_string(&started).expect("wire types serialize"));
    if started.failure.is_none() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

pub fn outcome() -> Started {
    let mut started = Started { state_dir: String::new(), reserved: Vec::new(), failure: None };
    started.failure = start(&mut started).err();
    started
}

fn start(started: &mut Started) -> Result<(), String> {
    let text = |path: &Path| os::real_path(path).as_deref().unwrap_or(path).to_string_lossy().into_owned();
    let wanted = shoal_local::state_dir().map_err(|error| error.to_string())?;
    let opened = StateDir::open(&wanted);
    started.state_dir = text(&wanted);
    started.reserved = vec![text(&wanted), text(&ownership::place())];
    let state = opened?;

    patiently(move || ensure_writer(&state)).unwrap_or_else(|| {
        Err(format!(
            "a writer holds {} but does not answer; it may be upgrading its database, so try again. If \
             `shoal-writer` is suspended, resume it or end it",
            started.state_dir
        ))
    })
}

fn ensure_writer(state: &StateDir) -> Result<(), String> {
    let mut pause = RETRY_FIRST;
    while !is_served(state) {
        match spawn(state).map_err(|error| format!("cannot run the writer: {error}"))? {
            Launch::Listening => break,
            Launch::Failed(cause) => return Err(cause),
            // The holder is about to listen, or about to exit.
            Launch::LostElection => thread::sleep(pause),
        }
        pause = RETRY_MAX.min(pause * 2);
    }
    Ok(())
}

/// Whether a writer of this version, or a later one, listens.
fn is_served(state: &StateDir) -> bool {
    match Incumbent::meet(state.path()) {
        Ok(incumbent) => !is_newer(VERSION, &incumbent.welcome.version),
        // The client will be refused too, and told why.
        Err(Unmet::Refused) => true,
        Err(Unmet::Absent) => false,
    }
}

fn spawn(state: &StateDir) -> io::Result<Launch> {
    let arguments = ["serve".as_ref(), ON_DEMAND.as_ref(), state.path().as_os_str()];
    let mut output = BufReader::new(os::spawn_detached(&arguments)?);
    let mut line = String::new();
    output.read_line(&mut line)?;
    let launch = serde_json::from_str(&line).unwrap_or_else(|_| {
        Launch::Failed(format!("the writer died while starting; see {}", state.log_path().display()))
    });
    if !matches!(launch, Launch::Listening) {
        // Its output ends when it does.
        io::copy(&mut output, &mut io::sink())?;
    }
    Ok(launch)
}
