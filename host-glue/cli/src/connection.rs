//! One blocking connection to the writer.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use shoal_wire::handshake::Started;
use wasmtime::error::Context;
use wasmtime::{Result, bail};

pub struct Connection {
    state_dir: PathBuf,
    stream: shoal_local::Stream,
}

impl Connection {
    pub fn open() -> Result<Self> {
        let state_dir = shoal_local::state_dir()?;
        Ok(Self { stream: shoal_local::connect(&state_dir)?, state_dir })
    }

    /// Connects, starting the writer in `programs` if none listens.
    pub fn open_or_start(programs: &Path) -> Result<Self> {
        Self::open().or_else(|_| {
            let writer = programs.join("shoal-writer");
            let output = Command::new(&writer).arg("start").output();
            let output =
                output.with_context(|| format!("cannot run {}; install Shoal again", writer.display()))?;
            let started: Started = serde_json::from_slice(&output.stdout)
                .with_context(|| String::from_utf8_lossy(&output.stderr).into_owned())?;
            if let Some(failure) = started.failure {
                bail!("{failure}");
            }
            Self::open()
        })
    }

    pub fn prove(&self, name: &str) {
        // If this fails the writer finds no proof, and says so.
        let _ = shoal_local::prove(&self.state_dir, name);
    }

    pub fn send(&mut self, bytes: &[u8]) {
        // If this fails the next read finds the connection closed, after any last words of the writer.
        let _ = self.stream.write_all(bytes);
    }

    /// Reads what arrives within `wait`; nothing if the time runs out.
    pub fn receive<'a>(&mut self, buffer: &'a mut [u8], wait: Option<Duration>) -> io::Result<&'a [u8]> {
        self.stream.set_read_timeout(wait)?;
        match self.stream.read(buffer) {
            Ok(0) => Err(io::Error::other("the connection was closed")),
            Ok(length) => Ok(&buffer[..length]),
            Err(error) => match error.kind() {
                io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut | io::ErrorKind::Interrupted => Ok(&[]),
                _ => Err(error),
            },
        }
    }
}
