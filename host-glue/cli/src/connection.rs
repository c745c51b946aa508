//! One connection to the writer.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;
use std::process::Command;

use shoal_wire::handshake::Started;
use wasmtime::Result;
use wasmtime::error::Context;

pub struct Connection(shoal_local::Stream);

/// Runs the writer in `programs`, which starts one unless one listens.
pub fn start_writer(programs: &Path, state_dir: &Path) -> Result<Started> {
    let writer = programs.join("shoal-writer");
    let output = Command::new(&writer).arg("start").env("SHOAL_HOME", state_dir).output();
    let output = output.with_context(|| format!("cannot run {}; install Shoal again", writer.display()))?;
    serde_json::from_slice(&output.stdout)
        .with_context(|| String::from_utf8_lossy(&output.stderr).into_owned())
}

impl Connection {
    pub fn open(state_dir: &Path) -> Result<Self> {
        Ok(Self(shoal_local::connect(state_dir)?))
    }

    pub fn open_or_start(programs: &Path, state_dir: &Path) -> Result<Self> {
        Self::open(state_dir).or_else(|_| Self::start(programs, state_dir))
    }

    pub fn start(programs: &Path, state_dir: &Path) -> Result<Self> {
        match start_writer(programs, state_dir)?.failure {
            Some(failure) => Err(wasmtime::Error::msg(failure)),
            None => Self::open(state_dir),
        }
    }

    pub fn send(&mut self, bytes: &[u8]) {
        // If this fails the next read finds the connection closed, after any last words of the writer.
        let _ = self.0.write_all(bytes);
    }

    /// Blocks unless something has arrived.
    pub fn receive<'a>(&mut self, buffer: &'a mut [u8]) -> io::Result<&'a [u8]> {
        match self.0.read(buffer)? {
            0 => Err(io::Error::other("the connection was closed")),
            length => Ok(&buffer[..length]),
        }
    }
}

impl AsFd for Connection {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
