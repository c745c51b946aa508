//! Runs the component's work, carrying out its effects. It blocks, and needs no thread of its own.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use notify::{RecommendedWatcher, RecursiveMode, Watcher};
use shoal_wire::handshake::SOCKET_NAME;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::Notify;
use wasmtime::error::Context;
use wasmtime::{Result, format_err};

use crate::component::api::runtime::{self, Effect, IfAbsent, Options, Ticket};
use crate::component::{Instance, Shoal, instantiate};
use crate::connection::{Connection, start_writer};

const READ_BYTES: usize = 64 << 10;

pub struct Driver {
    pub store: Instance,
    pub api: Shoal,
    pub state_dir: PathBuf,
    /// The directory of this program, the writer and the component.
    programs: PathBuf,
    connection: Option<Connection>,
    /// Rings the bell when a writer makes its socket.
    awaiting_start: Option<RecommendedWatcher>,
    bell: Bell,
    began: Instant,
    wake_at: Option<Duration>,
    buffer: Vec<u8>,
    /// Only for waiting on the connection, the bell and a deadline at once.
    io: Runtime,
}

/// Ends [`Driver::wait`], from any thread.
#[derive(Clone, Default)]
pub struct Bell(Arc<Notify>);

impl Bell {
    pub fn ring(&self) {
        self.0.notify_one();
    }
}

pub fn program() -> Result<PathBuf> {
    Ok(shoal_local::real_path(&std::env::current_exe()?)?)
}

#[cfg(unix)]
fn umask() -> u32 {
    // The only way to read it is to set it.
    let umask = rustix::process::umask(rustix::fs::Mode::empty());
    rustix::process::umask(umask);
    umask.bits() as _
}

#[cfg(windows)]
fn umask() -> u32 {
    0
}

impl Driver {
    pub fn new() -> Result<Self> {
        Self::with_state_dir(shoal_local::state_dir()?)
    }

    pub fn with_state_dir(state_dir: PathBuf) -> Result<Self> {
        let programs = program()?.parent().context("this program is in no directory")?.to_owned();
        let (mut store, api) = instantiate(&programs)?;
        let options = Options { umask: umask(), instance: format!("{:032x}", fastrand::u128(..)) };
        api.shoal_client_runtime().call_start(&mut store, &options)?;
        Ok(Self {
            store,
            api,
            state_dir,
            programs,
            connection: None,
            awaiting_start: None,
            bell: Bell::default(),
            began: Instant::now(),
            wake_at: None,
            buffer: vec![0; READ_BYTES],
            io: Builder::new_current_thread().enable_all().build()?,
        })
    }

    pub fn bell(&self) -> Bell {
        self.bell.clone()
    }

    /// Tells the component where Shoal's own directories are, for a role that reads files.
    pub fn locate_reserved(&mut self) -> Result<()> {
        let reserved = start_writer(&self.programs, &self.state_dir)?.reserved;
        self.api.shoal_client_runtime().call_handle_reserved(&mut self.store, &reserved)
    }

    pub fn text(&mut self, ticket: Ticket) -> Result<String> {
        self.finish(ticket)?;
        let result = self.api.shoal_client_runtime().call_take_text(&mut self.store, ticket)?;
        result.map_err(|failure| format_err!("{}", failure.message))
    }

    /// For a caller with one ticket at a time.
    pub fn finish(&mut self, ticket: Ticket) -> Result<()> {
        while !self.advance()?.contains(&ticket) {
            self.wait()?;
        }
        Ok(())
    }

    /// Runs all work that can go on, and gives the tickets that finished.
    pub fn advance(&mut self) -> Result<Vec<Ticket>> {
        let mut finished = Vec::new();
        loop {
            let now = runtime::Instant {
                monotonic_ms: self.began.elapsed().as_millis().try_into()?,
                unix_ms: SystemTime::UNIX_EPOCH.elapsed()?.as_millis().try_into()?,
            };
            let mut told = false;
            for effect in self.api.shoal_client_runtime().call_poll(&mut self.store, now)? {
                match (effect, &mut self.connection) {
                    (Effect::Finished(ticket), _) => finished.push(ticket),
                    (Effect::Connect(if_absent), _) => {
                        told = true;
                        self.connect(if_absent)?;
                    }
                    (Effect::Disconnect, _) => (self.connection, self.awaiting_start) = (None, None),
                    // If this fails the writer finds no proof, and says so.
                    (Effect::Prove(name), Some(_)) => drop(shoal_local::prove(&self.state_dir, &name)),
                    (Effect::Send(bytes), Some(connection)) => self.io.block_on(connection.send(&bytes)),
                    (Effect::WakeAt(ms), _) => self.wake_at = Some(Duration::from_millis(ms)),
                    (Effect::Prove(_) | Effect::Send(_), None) => {}
                }
            }
            if !told {
                return Ok(finished);
            }
        }
    }

    fn connect(&mut self, if_absent: IfAbsent) -> Result<()> {
        (self.connection, self.awaiting_start) = (None, None);
        let Self { io, programs, state_dir, .. } = &*self;
        let opened = match if_absent {
            IfAbsent::Start => io.block_on(Connection::open_or_start(programs, state_dir)),
            IfAbsent::Replace => io.block_on(Connection::start(programs, state_dir)),
            IfAbsent::GiveUp => io.block_on(Connection::open(state_dir)),
            IfAbsent::AwaitStart => match self.watch_for_socket() {
                Ok(watcher) => {
                    self.awaiting_start = Some(watcher);
                    self.bell.ring();
                    return Ok(());
                }
                Err(error) => Err(error),
            },
        };
        self.report(opened)
    }

    fn watch_for_socket(&self) -> Result<RecommendedWatcher> {
        let bell = self.bell();
        let mut watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
            if event.is_ok_and(|event| event.paths.iter().any(|path| path.ends_with(SOCKET_NAME))) {
                bell.ring();
            }
        })?;
        watcher.watch(&self.state_dir, RecursiveMode::NonRecursive)?;
        Ok(watcher)
    }

    fn report(&mut self, opened: Result<Connection>) -> Result<()> {
        let runtime = self.api.shoal_client_runtime();
        match &opened {
            Ok(_) => runtime.call_handle_connected(&mut self.store)?,
            Err(error) => runtime.call_handle_closed(&mut self.store, &format!("{error:#}"))?,
        }
        (self.connection, self.awaiting_start) = (opened.ok(), None);
        Ok(())
    }

    /// Blocks until bytes arrive, the bell rings, or the component's next deadline.
    pub fn wait(&mut self) -> Result<()> {
        let Self { io, connection, buffer, bell, began, wake_at, .. } = self;
        let arrival = async { Some(connection.as_mut()?.receive(buffer).await) };
        let deadline = async {
            tokio::time::sleep_until((*began + (*wake_at)?).into()).await;
            Some(())
        };
        let woken = io.block_on(async {
            tokio::select! {
                Some(received) = arrival => Woken::Received(received),
                () = bell.0.notified() => Woken::Rung,
                Some(()) = deadline => Woken::Due,
            }
        });
        match woken {
            Woken::Received(Ok(length)) => {
                self.api.shoal_client_runtime().call_handle_bytes(&mut self.store, &self.buffer[..length])?
            }
            Woken::Received(Err(error)) => self.report(Err(error.into()))?,
            Woken::Rung if self.awaiting_start.is_some() => {
                if let Ok(opened) = self.io.block_on(Connection::open(&self.state_dir)) {
                    self.report(Ok(opened))?;
                }
            }
            Woken::Rung => {}
            Woken::Due => self.wake_at = None,
        }
        Ok(())
    }
}

enum Woken {
    Received(std::io::Result<usize>),
    Rung,
    Due,
}
