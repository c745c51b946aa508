//! Runs the component's work to its end, carrying out its effects.

use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use rustix::fs::Mode;
use wasmtime::error::Context;
use wasmtime::{Result, format_err};

use crate::component::api::runtime::{self, Effect, IfAbsent, Options, Ticket};
use crate::component::{Instance, Shoal, instantiate};
use crate::connection::Connection;

const READ_BYTES: usize = 64 << 10;

pub struct Driver {
    pub store: Instance,
    pub api: Shoal,
    /// The directory of this program, the writer and the component.
    programs: PathBuf,
    connection: Option<Connection>,
    began: Instant,
    wake_at: Option<Duration>,
    buffer: Vec<u8>,
}

impl Driver {
    pub fn new() -> Result<Self> {
        let program = std::env::current_exe()?.canonicalize()?;
        let programs = program.parent().context("this program is in no directory")?.to_owned();
        let (mut store, api) = instantiate(&programs)?;
        // The only way to read the umask is to set it.
        let umask = rustix::process::umask(Mode::empty());
        rustix::process::umask(umask);
        let options = Options { umask: umask.bits(), instance: format!("{:032x}", fastrand::u128(..)) };
        api.shoal_client_runtime().call_start(&mut store, &options)?;
        let buffer = vec![0; READ_BYTES];
        Ok(Self { store, api, programs, connection: None, began: Instant::now(), wake_at: None, buffer })
    }

    pub fn text(&mut self, ticket: Ticket) -> Result<String> {
        self.finish(ticket)?;
        let result = self.api.shoal_client_runtime().call_take_text(&mut self.store, ticket)?;
        result.map_err(|failure| format_err!("{}", failure.message))
    }

    fn finish(&mut self, ticket: Ticket) -> Result<()> {
        loop {
            let now = runtime::Instant {
                monotonic_ms: self.began.elapsed().as_millis().try_into()?,
                unix_ms: SystemTime::UNIX_EPOCH.elapsed()?.as_millis().try_into()?,
            };
            let (mut finished, mut told) = (false, false);
            for effect in self.api.shoal_client_runtime().call_poll(&mut self.store, now)? {
                finished |= matches!(effect, Effect::Finished(done) if done == ticket);
                told |= matches!(effect, Effect::Connect(_));
                self.perform(effect)?;
            }
            if finished {
                return Ok(());
            }
            if !told {
                self.wait()?;
            }
        }
    }

    fn perform(&mut self, effect: Effect) -> Result<()> {
        match (effect, &mut self.connection) {
            (Effect::Connect(if_absent), _) => self.connect(if_absent)?,
            (Effect::Disconnect, connection) => *connection = None,
            (Effect::Prove(name), Some(connection)) => connection.prove(&name),
            (Effect::Send(bytes), Some(connection)) => connection.send(&bytes),
            (Effect::WakeAt(ms), _) => self.wake_at = Some(Duration::from_millis(ms)),
            (Effect::Prove(_) | Effect::Send(_), None) | (Effect::Finished(_), _) => {}
        }
        Ok(())
    }

    fn connect(&mut self, if_absent: IfAbsent) -> Result<()> {
        let opened = match if_absent {
            IfAbsent::Start => Connection::open_or_start(&self.programs),
            IfAbsent::GiveUp | IfAbsent::AwaitStart => Connection::open(),
        };
        let runtime = self.api.shoal_client_runtime();
        match &opened {
            Ok(_) => runtime.call_handle_connected(&mut self.store)?,
            Err(error) => runtime.call_handle_closed(&mut self.store, &format!("{error:#}"))?,
        }
        self.connection = opened.ok();
        Ok(())
    }

    /// Blocks until bytes arrive or the component's next deadline.
    fn wait(&mut self) -> Result<()> {
        let left = self.wake_at.map(|at| at.saturating_sub(self.began.elapsed()));
        if left.is_some_and(|left| left.is_zero()) {
            self.wake_at = None;
            return Ok(());
        }
        let Some(connection) = &mut self.connection else {
            std::thread::sleep(left.context("the component waits for nothing")?);
            return Ok(());
        };
        let runtime = self.api.shoal_client_runtime();
        match connection.receive(&mut self.buffer, left) {
            Ok(bytes) => runtime.call_handle_bytes(&mut self.store, bytes)?,
            Err(error) => {
                self.connection = None;
                runtime.call_handle_closed(&mut self.store, &error.to_string())?;
            }
        }
        Ok(())
    }
}
