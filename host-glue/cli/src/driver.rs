//! Runs the component's work, carrying out its effects. It blocks, and needs no runtime or thread of its own.

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use notify::{RecommendedWatcher, RecursiveMode, Watcher};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::Mode;
use rustix::io::Errno;
use shoal_wire::handshake::SOCKET_NAME;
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
    rung: PipeReader,
    began: Instant,
    wake_at: Option<Duration>,
    buffer: Vec<u8>,
}

/// Ends [`Driver::wait`], from any thread.
#[derive(Clone)]
pub struct Bell(Arc<PipeWriter>);

impl Bell {
    pub fn ring(&self) {
        // If this fails the driver is gone.
        let _ = (&*self.0).write(&[0]);
    }
}

pub fn program() -> Result<PathBuf> {
    Ok(std::env::current_exe()?.canonicalize()?)
}

impl Driver {
    pub fn new() -> Result<Self> {
        Self::with_state_dir(shoal_local::state_dir()?)
    }

    pub fn with_state_dir(state_dir: PathBuf) -> Result<Self> {
        let programs = program()?.parent().context("this program is in no directory")?.to_owned();
        let (mut store, api) = instantiate(&programs)?;
        // The only way to read the umask is to set it.
        let umask = rustix::process::umask(Mode::empty());
        rustix::process::umask(umask);
        let options = Options { umask: umask.bits(), instance: format!("{:032x}", fastrand::u128(..)) };
        api.shoal_client_runtime().call_start(&mut store, &options)?;
        let (rung, bell) = io::pipe()?;
        Ok(Self {
            store,
            api,
            state_dir,
            programs,
            connection: None,
            awaiting_start: None,
            bell: Bell(Arc::new(bell)),
            rung,
            began: Instant::now(),
            wake_at: None,
            buffer: vec![0; READ_BYTES],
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
                    (Effect::Send(bytes), Some(connection)) => connection.send(&bytes),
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
        match if_absent {
            IfAbsent::Start => self.report(Connection::open_or_start(&self.programs, &self.state_dir)),
            IfAbsent::Replace => self.report(Connection::start(&self.programs, &self.state_dir)),
            IfAbsent::GiveUp => self.report(Connection::open(&self.state_dir)),
            IfAbsent::AwaitStart => match self.watch_for_socket() {
                Ok(watcher) => {
                    self.awaiting_start = Some(watcher);
                    self.bell.ring();
                    Ok(())
                }
                Err(error) => self.report(Err(error)),
            },
        }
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
        let left =
            self.wake_at.map(|at| Timespec::try_from(at.saturating_sub(self.began.elapsed()))).transpose()?;
        let sources = [Some(self.rung.as_fd()), self.connection.as_ref().map(AsFd::as_fd)];
        let mut sources = Vec::from_iter(
            sources.into_iter().flatten().map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)),
        );
        match poll(&mut sources, left.as_ref()) {
            Ok(0) => self.wake_at = None,
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
        let [rung, arrived] =
            [0, 1].map(|at| sources.get(at).is_some_and(|source| !source.revents().is_empty()));
        if rung && self.rung.read(&mut self.buffer)? > 0 && self.awaiting_start.is_some() {
            return Connection::open(&self.state_dir).map_or(Ok(()), |opened| self.report(Ok(opened)));
        }
        let Some(connection) = self.connection.as_mut().filter(|_| arrived) else { return Ok(()) };
        match connection.receive(&mut self.buffer) {
            Ok(bytes) => self.api.shoal_client_runtime().call_handle_bytes(&mut self.store, bytes),
            Err(error) => self.report(Err(error.into())),
        }
    }
}
