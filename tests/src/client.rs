//! A typed, blocking connection to a writer.

use std::collections::HashMap;
use std::io::{ErrorKind, Read, Write};
use std::marker::PhantomData;
use std::path::Path;

use serde_json::{Value, from_value};
use shoal_wire::frame::{self, Decoder};
use shoal_wire::handshake::{Hello, PROTOCOL, Prove, Welcome};
use shoal_wire::limits::FRAME_BYTES_MAX;
use shoal_wire::{Call, ClientHeader, Push, Refusal, WriterHeader};

/// Only so that a broken writer fails a test instead of hanging it.
#[cfg(unix)]
const PATIENCE: std::time::Duration = std::time::Duration::from_secs(60);

pub struct Client {
    pub stream: shoal_local::Stream,
    decoder: Decoder,
    last_id: u64,
    answers: HashMap<u64, Result<(Value, Vec<u8>), Refusal>>,
    pushes: Vec<(String, Value)>,
}

/// A call whose answer has not been read.
#[must_use]
pub struct Sent<C>(u64, PhantomData<C>);

impl Client {
    pub fn unadmitted(state_dir: &Path) -> Self {
        let stream = shoal_local::connect(state_dir).expect("a writer listens");
        #[cfg(unix)]
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        Self { stream, decoder: Decoder::default(), last_id: 0, answers: HashMap::new(), pushes: Vec::new() }
    }

    pub fn admitted(state_dir: &Path) -> (Self, Welcome) {
        let mut client = Self::unadmitted(state_dir);
        let challenge = client.call(Hello { protocol: PROTOCOL, version: "test".into() }).unwrap();
        shoal_local::prove(state_dir, &challenge.proof_name).unwrap();
        let welcome = client.call(Prove {}).unwrap();
        (client, welcome)
    }

    pub fn call<C: Call>(&mut self, body: C) -> Result<C::Reply, Refusal> {
        self.exchange(body, &[]).map(|(reply, _)| reply)
    }

    /// A call with a tail each way.
    pub fn exchange<C: Call>(&mut self, body: C, tail: &[u8]) -> Result<(C::Reply, Vec<u8>), Refusal> {
        let sent = self.send(body, tail);
        self.receive(sent)
    }

    pub fn send<C: Call>(&mut self, body: C, tail: &[u8]) -> Sent<C> {
        self.last_id += 1;
        let header = ClientHeader { id: self.last_id, method: C::METHOD.into(), body };
        self.stream.write_all(&frame::encode(&header, tail)).expect("the writer reads");
        Sent(self.last_id, PhantomData)
    }

    pub fn receive<C: Call>(&mut self, Sent(id, _): Sent<C>) -> Result<(C::Reply, Vec<u8>), Refusal> {
        while !self.answers.contains_key(&id) {
            assert!(self.read_frame(), "the writer closed the connection before answering {}", C::METHOD);
        }
        self.answers.remove(&id).unwrap().map(|(body, tail)| (from_value(body).unwrap(), tail))
    }

    /// Whether the answer came before that of a call which has been received.
    pub fn has_answer<C>(&self, sent: &Sent<C>) -> bool {
        self.answers.contains_key(&sent.0)
    }

    /// Waits for the next push of this kind.
    pub fn push<P: Push>(&mut self) -> P {
        loop {
            if let Some(at) = self.pushes.iter().position(|(topic, _)| topic == P::TOPIC) {
                return from_value(self.pushes.remove(at).1).unwrap();
            }
            assert!(self.read_frame(), "the writer closed the connection before pushing {}", P::TOPIC);
        }
    }

    /// Waits until the writer closes the connection.
    pub fn await_close(&mut self) {
        while self.read_frame() {}
    }

    /// Hangs up, and waits until the writer has ended the connection's sessions.
    pub fn hang_up(&mut self) {
        #[cfg(unix)]
        self.stream.shutdown(std::net::Shutdown::Write).unwrap();
        // A pipe cannot be closed halfway, but an impossible length has the same effect.
        #[cfg(windows)]
        self.stream.write_all(&[0xFF; frame::PREFIX_BYTES]).unwrap();
        self.await_close();
    }

    fn read_frame(&mut self) -> bool {
        let frame = loop {
            if let Some(frame) = self.decoder.next_frame(FRAME_BYTES_MAX).unwrap() {
                break frame;
            }
            let mut buffer = [0; 1 << 16];
            match self.stream.read(&mut buffer) {
                Ok(0) => return false,
                Ok(read) => self.decoder.feed(&buffer[..read]),
                Err(error) if error.kind() == ErrorKind::ConnectionReset => return false,
                Err(error) => panic!("the writer does not answer: {error}"),
            }
        };
        match serde_json::from_slice(&frame.header).unwrap() {
            WriterHeader::Reply { id, body } => drop(self.answers.insert(id, Ok((body, frame.tail)))),
            WriterHeader::Refused { id, refusal } => drop(self.answers.insert(id, Err(refusal))),
            WriterHeader::Push { topic, body } => self.pushes.push((topic, body)),
        }
        true
    }
}
