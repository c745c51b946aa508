//! `shoal-writer start`: connect first, and let the lock pick among those who then spawn a writer.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use shoal_wire::handshake::{Hello, PROTOCOL, Started};
use shoal_wire::{Call, ClientHeader, frame};

use crate::serve::{Launch, ON_DEMAND};
use crate::state_dir::StateDir;
use crate::{VERSION, os, ownership};

const PATIENCE: Duration = Duration::from_secs(8);
const RETRY_FIRST: Duration = Duration::from_millis(2);
const RETRY_MAX: Duration = Duration::from_millis(200);

pub fn run() -> ExitCode {
    os::close_inherited_descriptors();
    os::clear_umask();
    let mut started = Started { state_dir: String::new(), reserved: Vec::new(), failure: None };
    started.failure = start(&mut started).err();
    println!("{}", serde_json::to_string(&started).expect("wire types serialize"));
    if started.failure.is_none() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn start(started: &mut Started) -> Result<(), String> {
    let text = |path: &Path| os::real_path(path).as_deref().unwrap_or(path).to_string_lossy().into_owned();
    let wanted = shoal_local::state_dir().map_err(|error| error.to_string())?;
    let opened = StateDir::open(&wanted);
    started.state_dir = text(&wanted);
    started.reserved = vec![text(&wanted), text(&ownership::place())];
    let state = opened?;

    // On a thread, because even connecting to a suspended writer can block.
    let (done, outcome) = mpsc::channel();
    thread::spawn(move || done.send(ensure_writer(&state)));
    outcome.recv_timeout(PATIENCE).unwrap_or_else(|_| {
        Err(format!(
            "a writer holds {} but does not answer; if `shoal-writer` is suspended, resume it or end it",
            started.state_dir
        ))
    })
}

fn ensure_writer(state: &StateDir) -> Result<(), String> {
    let mut pause = RETRY_FIRST;
    while greet(state.path()).is_err() {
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

fn greet(state_dir: &Path) -> io::Result<()> {
    let body = Hello { protocol: PROTOCOL, version: VERSION.into() };
    let mut stream = shoal_local::connect(state_dir)?;
    stream.write_all(&frame::encode(&ClientHeader { id: 0, method: Hello::METHOD.into(), body }, &[]))?;
    stream.read_exact(&mut [0; frame::PREFIX_BYTES])
}

fn spawn(state: &StateDir) -> io::Result<Launch> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["serve", ON_DEMAND]).arg(state.path());
    command.env_clear().stdin(Stdio::null()).stdout(Stdio::piped()).stderr(state.open_log()?);
    let mut child = os::spawn_detached(&mut command)?;
    let mut line = String::new();
    BufReader::new(child.stdout.take().expect("it is piped")).read_line(&mut line)?;
    let launch = serde_json::from_str(&line).unwrap_or_else(|_| {
        Launch::Failed(format!("the writer died while starting; see {}", state.log_path().display()))
    });
    if !matches!(launch, Launch::Listening) {
        child.wait()?;
    }
    Ok(launch)
}
