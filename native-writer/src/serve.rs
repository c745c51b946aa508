//! `shoal-writer serve`: the writer's life, from election to exit.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use shoal_wire::handshake::is_newer;

use crate::config::Config;
use crate::incumbent::{Incumbent, Unmet, patiently};
use crate::router::Router;
use crate::state_dir::{Election, StateDir};
use crate::writer::{Lifetime, Writer};
use crate::{clock, connection, failpoints, files, history, log, os};

pub const ON_DEMAND: &str = "--on-demand";

const IDLE_EXIT: Duration = Duration::from_secs(600);

/// By then the cache of files has been emptied, and spare threads have ended.
const REST: Duration = Duration::from_secs(35);

const ELECTION_RETRY: Duration = Duration::from_millis(10);

/// How long a shortage of descriptors is given to pass.
const ACCEPT_RETRY: Duration = Duration::from_millis(50);

/// A mutation holds a thread while it waits for its file, so one client's requests must not use them all.
const THREADS_MAX: usize = 4 * connection::REQUESTS_MAX;

/// The one line that `serve` prints.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Launch {
    Listening,
    LostElection,
    Failed(String),
}

pub fn run(state_dir: io::Result<PathBuf>, lifetime: Lifetime) -> ExitCode {
    os::share_one_heap();
    os::clear_umask();
    os::raise_descriptor_limit();
    failpoints::arm_from_environment();
    let launch = state_dir.map_err(|error| error.to_string()).and_then(|path| serve(path, lifetime));
    // A service manager restarts what fails, and losing to a writer that stays is no failure.
    let code = if launch.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE };
    let launch = launch.inspect_err(|cause| log::note(format_args!("cannot start: {cause}")));
    announce(&launch.unwrap_or_else(Launch::Failed));
    code
}

fn announce(launch: &Launch) {
    // Whoever started the writer may be gone.
    let _ = writeln!(io::stdout(), "{}", serde_json::to_string(launch).expect("it is plain data"));
}

/// Returns only if this process does not become the writer.
fn serve(state_dir: PathBuf, lifetime: Lifetime) -> Result<Launch, String> {
    let state = StateDir::open(&state_dir)?;
    log::keep_at(state.log_path());
    let Some(election) = take_office(&state, lifetime)? else { return Ok(Launch::LostElection) };
    let writer = Writer::open(state, lifetime)?;
    let cannot_listen = |error| format!("cannot listen in {}: {error}", state_dir.display());
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(THREADS_MAX)
        .build()
        .map_err(cannot_listen)?;
    let _inside = runtime.enter();
    let terminated = os::termination().map_err(cannot_listen)?;
    files::recover(writer).map_err(|refusal| refusal.cause)?;
    let listener = election.listen(&writer.state).map_err(cannot_listen)?;
    log::note(format_args!("started version {}, epoch {}", writer.version, writer.epoch));
    announce(&Launch::Listening);

    runtime.block_on(async {
        history::prune_if_due(writer);
        tokio::spawn(shrink_at_rest(writer));
        let why = tokio::select! {
            never = accept(writer, listener) => never,
            () = terminated => "on a signal",
            () = writer.stopping() => "as a client asked",
            () = idle(writer), if lifetime == Lifetime::UntilIdle => "with no clients left",
        };
        log::note(format_args!("stopping {why}"));
        writer.drain().await;
    });
    // The connections close last, so a client that sees that can start the next writer. Work that outlasted
    // the drain must not outlast the lock, so then the lock goes only with the process.
    if writer.is_drained() {
        writer.ownership.resign();
        drop(election);
    }
    std::process::exit(0)
}

/// Takes the lock, if need be from an older writer or, as a service, from one that a client started.
fn take_office(state: &StateDir, lifetime: Lifetime) -> Result<Option<Election>, String> {
    let version = failpoints::version();
    loop {
        if let Some(election) = state.elect()? {
            return Ok(Some(election));
        }
        let state_dir = state.path().to_owned();
        let incumbent = match patiently(move || Incumbent::meet(&state_dir)) {
            Some(Ok(incumbent)) => incumbent,
            // The holder is about to listen, or about to exit. On demand, `start` tries again.
            Some(Err(Unmet::Absent)) if lifetime == Lifetime::UntilStopped => {
                std::thread::sleep(ELECTION_RETRY);
                continue;
            }
            Some(Err(_)) | None => return Ok(None),
        };
        let theirs = &incumbent.welcome;
        let gives_way = theirs.on_demand && lifetime == Lifetime::UntilStopped && theirs.version == version;
        if !gives_way && !is_newer(&version, &theirs.version) {
            return Ok(None);
        }
        // A writer that works is not ended for one that could not start.
        Config::load(state.path())?;
        log::note(format_args!("taking over from version {}, pid {}", theirs.version, theirs.pid));
        incumbent.dismiss();
    }
}

async fn accept(writer: &'static Writer, listener: os::Listener) -> ! {
    let router: &'static Router = Box::leak(Box::new(Router::new()));
    loop {
        match listener.accept().await {
            Ok(stream) => drop(tokio::spawn(connection::serve(writer, router, stream))),
            Err(_) => tokio::time::sleep(ACCEPT_RETRY).await,
        }
    }
}

/// Gives memory back once after each spell of work.
async fn shrink_at_rest(writer: &'static Writer) {
    loop {
        while tokio::time::timeout(REST, writer.working.notified()).await.is_ok() {}
        writer.store.read(|db| db.pragma("PRAGMA shrink_memory").map(|()| os::return_free_memory()));
        writer.working.notified().await;
    }
}

async fn idle(writer: &Writer) {
    let mut clients = writer.clients.subscribe();
    loop {
        let nobody = *clients.borrow_and_update() == 0;
        tokio::select! {
            // A client that has come by the time that the timer is looked at still counts.
            biased;
            _ = clients.changed() => {}
            () = clock::sleep_until(clock::now() + failpoints::duration("idle", IDLE_EXIT)), if nobody => return,
        }
    }
}
