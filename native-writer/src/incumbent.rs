//! The writer that is running, as one that might replace it sees it.

use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use shoal_wire::frame::{self, Lengths, PREFIX_BYTES};
use shoal_wire::handshake::{Hello, PROTOCOL, Prove, Stop, Welcome};
use shoal_wire::limits::HANDSHAKE_BYTES_MAX;
use shoal_wire::{Call, ClientHeader, WriterHeader};

use crate::failpoints;

const PATIENCE: Duration = Duration::from_secs(8);

pub struct Incumbent {
    pub welcome: Welcome,
    stream: shoal_local::Stream,
}

pub enum Unmet {
    Absent,
    Refused,
}

impl From<io::Error> for Unmet {
    fn from(_: io::Error) -> Self {
        Self::Absent
    }
}

impl Incumbent {
    pub fn meet(state_dir: &Path) -> Result<Self, Unmet> {
        let mut stream = shoal_local::connect(state_dir)?;
        let challenge = call(&mut stream, Hello { protocol: PROTOCOL, version: failpoints::version() })?;
        // If this fails the writer finds no proof, and refuses.
        let _ = shoal_local::prove(state_dir, &challenge.proof_name);
        Ok(Self { welcome: call(&mut stream, Prove {})?, stream })
    }

    pub fn call<C: Call>(&mut self, body: C) -> Result<C::Reply, Unmet> {
        call(&mut self.stream, body)
    }

    /// Returns once it has finished its work and let go of the lock, or died.
    pub fn dismiss(mut self) {
        let _ = send(&mut self.stream, Stop {}).and_then(|()| io::copy(&mut self.stream, &mut io::sink()));
    }
}

/// Gives up on work that meets a suspended writer. It runs on a thread, because even connecting can block.
pub fn patiently<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
    let (done, outcome) = mpsc::channel();
    thread::spawn(move || drop(done.send(work())));
    outcome.recv_timeout(failpoints::duration("patience", PATIENCE)).ok()
}

fn send<C: Call>(stream: &mut shoal_local::Stream, body: C) -> io::Result<()> {
    stream.write_all(&frame::encode(&ClientHeader { id: 0, method: C::METHOD.into(), body }, &[]))
}

fn call<C: Call>(stream: &mut shoal_local::Stream, body: C) -> Result<C::Reply, Unmet> {
    send(stream, body)?;
    let mut prefix = [0; PREFIX_BYTES];
    stream.read_exact(&mut prefix)?;
    let mut header = vec![0; Lengths::parse(prefix, HANDSHAKE_BYTES_MAX).map_err(io::Error::other)?.header];
    stream.read_exact(&mut header)?;
    match serde_json::from_slice(&header) {
        Ok(WriterHeader::Reply { body, .. }) => Ok(body),
        _ => Err(Unmet::Refused),
    }
}
