//! `shoal-writer serve`: the writer's life, from election to exit.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use interprocess::local_socket::tokio::Listener;
use interprocess::local_socket::traits::tokio::Listener as _;
use serde::{Deserialize, Serialize};

use crate::router::Router;
use crate::state_dir::StateDir;
use crate::writer::Writer;
use crate::{clock, connection, failpoints, files, history, os};

pub const ON_DEMAND: &str = "--on-demand";

const IDLE_EXIT: Duration = Duration::from_secs(600);

/// How long a shortage of descriptors is given to pass.
const ACCEPT_RETRY: Duration = Duration::from_millis(50);

/// A mutation holds a thread while it waits for its file, so one client's requests must not use them all.
const THREADS_MAX: usize = 4 * connection::REQUESTS_MAX;

#[derive(Clone, Copy, PartialEq)]
pub enum Lifetime {
    UntilStopped,
    UntilIdle,
}

/// The one line that `serve` prints.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Launch {
    Listening,
    LostElection,
    Failed(String),
}

pub fn run(state_dir: io::Result<PathBuf>, lifetime: Lifetime) -> ExitCode {
    os::clear_umask();
    os::raise_descriptor_limit();
    failpoints::arm_from_environment();
    let launch = state_dir.map_err(|error| error.to_string()).and_then(|path| serve(path, lifetime));
    announce(&launch.unwrap_or_else(Launch::Failed));
    ExitCode::FAILURE
}

fn announce(launch: &Launch) {
    // Whoever started the writer may be gone.
    let _ = writeln!(io::stdout(), "{}", serde_json::to_string(launch).expect("it is plain data"));
}

/// Returns only if this process does not become the writer.
fn serve(state_dir: PathBuf, lifetime: Lifetime) -> Result<Launch, String> {
    let state = StateDir::open(&state_dir)?;
    let Some(election) = state.elect()? else { return Ok(Launch::LostElection) };
    let writer = Writer::open(state)?;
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
    announce(&Launch::Listening);

    runtime.block_on(async {
        history::prune_if_due(writer);
        tokio::select! {
            () = accept(writer, listener) => {}
            () = terminated => {}
            () = writer.stopping() => {}
            () = idle(writer), if lifetime == Lifetime::UntilIdle => {}
        }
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

async fn accept(writer: &'static Writer, listener: Listener) {
    let router: &'static Router = Box::leak(Box::new(Router::new()));
    loop {
        match listener.accept().await {
            Ok(stream) => drop(tokio::spawn(connection::serve(writer, router, stream))),
            Err(_) => tokio::time::sleep(ACCEPT_RETRY).await,
        }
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
