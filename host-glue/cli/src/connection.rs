//! One connection to the writer.

use std::env::consts::EXE_SUFFIX;
use std::io;
use std::path::Path;
use std::process::Command;

use shoal_wire::handshake::Started;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use wasmtime::Result;
use wasmtime::error::Context;

#[cfg(unix)]
pub struct Connection(tokio::net::UnixStream);
#[cfg(windows)]
pub struct Connection(tokio::net::windows::named_pipe::NamedPipeClient);

/// Runs the writer in `programs`, which starts one unless one listens.
pub fn start_writer(programs: &Path, state_dir: &Path) -> Result<Started> {
    let writer = programs.join(format!("shoal-writer{EXE_SUFFIX}"));
    let output = Command::new(&writer).arg("start").env("SHOAL_HOME", state_dir).output();
    let output = output.with_context(|| format!("cannot run {}; install Shoal again", writer.display()))?;
    serde_json::from_slice(&output.stdout)
        .with_context(|| String::from_utf8_lossy(&output.stderr).into_owned())
}

impl Connection {
    #[cfg(unix)]
    pub async fn open(state_dir: &Path) -> Result<Self> {
        let stream = shoal_local::connect(state_dir)?;
        stream.set_nonblocking(true)?;
        Ok(Self(stream.try_into()?))
    }

    #[cfg(windows)]
    pub async fn open(state_dir: &Path) -> Result<Self> {
        use std::os::windows::io::IntoRawHandle;
        use tokio::net::windows::named_pipe::NamedPipeClient;
        // A suspended writer says nothing, and `shoal-writer start` then tells the person so.
        const PATIENCE: std::time::Duration = std::time::Duration::from_secs(8);

        let pipe = shoal_local::Pipe::find(state_dir)?;
        // SAFETY: the handle is an overlapped pipe's, and has no other owner.
        let mut stream =
            unsafe { NamedPipeClient::from_raw_handle(pipe.open_overlapped()?.into_raw_handle()) }?;
        let mut said = vec![0; pipe.password.len()];
        tokio::time::timeout(PATIENCE, stream.read_exact(&mut said)).await??;
        pipe.check(&said)?;
        Ok(Self(stream))
    }

    pub async fn open_or_start(programs: &Path, state_dir: &Path) -> Result<Self> {
        match Self::open(state_dir).await {
            Err(_) => Self::start(programs, state_dir).await,
            opened => opened,
        }
    }

    pub async fn start(programs: &Path, state_dir: &Path) -> Result<Self> {
        match start_writer(programs, state_dir)?.failure {
            Some(failure) => Err(wasmtime::Error::msg(failure)),
            None => Self::open(state_dir).await,
        }
    }

    pub async fn send(&mut self, bytes: &[u8]) {
        // If this fails the next read finds the connection closed, after any last words of the writer.
        let _ = self.0.write_all(bytes).await;
    }

    /// Gives how many bytes arrived. Nothing is lost if it is cancelled.
    pub async fn receive(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.read(buffer).await? {
            0 => Err(io::Error::other("the connection was closed")),
            length => Ok(length),
        }
    }
}
