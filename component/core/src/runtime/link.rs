//! The connection to the writer: the handshake, calls and their answers.

use std::cell::RefCell;
use std::collections::BTreeMap;

use futures::channel::oneshot;
use futures::lock::Mutex;
use serde_json::value::RawValue;
use shoal_wire::frame::{self, Decoder, PREFIX_BYTES};
use shoal_wire::handshake::{Hello, PROTOCOL, Prove, Welcome, is_newer};
use shoal_wire::limits::{FRAME_BYTES_MAX, HEADER_BYTES_MAX};
use shoal_wire::{Call, ClientHeader, Code, Push, Refusal, WriterHeader};

use super::{Clock, Effects};
use crate::api::runtime::{Effect, IfAbsent};
use crate::quote;

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Covers starting a writer, which may first have to settle what the last one left.
const CONNECT_MS_MAX: u64 = 20_000;
/// No call waits long in the writer, so one this silent is suspended or stuck.
const ANSWER_MS_MAX: u64 = 30_000;

#[derive(Clone, Debug)]
pub enum CallError {
    /// The writer never saw the call.
    Unsent(String),
    /// The writer may have carried it out.
    Lost(String),
    Refused(Refusal),
}

/// For calls whose loss needs no settling.
impl From<CallError> for Refusal {
    fn from(error: CallError) -> Self {
        match error {
            CallError::Refused(refusal) => refusal,
            CallError::Unsent(cause) | CallError::Lost(cause) => Self::new(
                Code::CoordinatorUnavailable,
                format!(
                    "Shoal's writer cannot be reached: {cause}. Once that is mended, the next call restarts it"
                ),
            ),
        }
    }
}

pub struct Answer<Reply> {
    pub reply: Reply,
    pub tail: Vec<u8>,
}

/// A message that the writer sent unasked.
pub struct Pushed {
    topic: String,
    body: Box<RawValue>,
}

impl Pushed {
    pub fn read<P: Push>(&self) -> Option<P> {
        (self.topic == P::TOPIC).then(|| serde_json::from_str(self.body.get()).ok())?
    }
}

type Waiter = oneshot::Sender<Result<Answer<Box<RawValue>>, CallError>>;

#[derive(Default)]
struct State {
    /// Counts attempts to connect, and so names the present connection.
    attempt: u64,
    connected: bool,
    connecting: Option<oneshot::Sender<()>>,
    welcome: Option<Welcome>,
    /// Why the last attempt or connection ended.
    cause: String,
    /// The writer said that it is exiting. It stays set until the next connection.
    stopping: bool,
    decoder: Decoder,
    last_id: u64,
    waiters: BTreeMap<u64, Waiter>,
    on_close: Vec<oneshot::Sender<()>>,
}

pub struct Link {
    effects: Effects,
    clock: Clock,
    state: RefCell<State>,
    handshake: Mutex<()>,
}

impl Link {
    pub fn new(effects: Effects, clock: Clock) -> Self {
        Self { effects, clock, state: RefCell::default(), handshake: Mutex::new(()) }
    }

    /// Names the connection, if the writer has admitted one.
    pub fn connection(&self) -> Option<u64> {
        let state = self.state.borrow();
        state.welcome.is_some().then_some(state.attempt)
    }

    /// Whether there is neither a connection nor an attempt to make one.
    pub fn is_idle(&self) -> bool {
        let state = self.state.borrow();
        !state.connected && state.connecting.is_none()
    }

    /// Connects unless it already is. Callers that arrive during an attempt share its result.
    pub async fn ready(&self, if_absent: IfAbsent) -> Result<Welcome, CallError> {
        let joined = self.handshake.try_lock().is_none();
        let _turn = self.handshake.lock().await;
        if let Some(welcome) = &self.state.borrow().welcome {
            return Ok(welcome.clone());
        }
        if joined {
            return Err(self.unsent());
        }
        match self.clock.within(CONNECT_MS_MAX, self.meet_current_writer(if_absent)).await {
            Some(Ok(welcome)) => return Ok(self.state.borrow_mut().welcome.insert(welcome).clone()),
            Some(Err(CallError::Refused(refusal))) => self.disconnect(refusal.cause),
            Some(Err(CallError::Unsent(cause) | CallError::Lost(cause))) => self.disconnect(cause),
            None => self.disconnect("it does not answer; if it is suspended, resume or end it".into()),
        }
        Err(self.unsent())
    }

    /// Whoever may start a writer replaces an older one. It tries once: the programs on disk may be older too.
    async fn meet_current_writer(&self, if_absent: IfAbsent) -> Result<Welcome, CallError> {
        let welcome = match self.shake_hands(if_absent).await {
            // It died in the middle, and the next one may do.
            Err(CallError::Lost(_)) if self.is_idle() => self.shake_hands(if_absent).await,
            shaken => shaken,
        }?;
        if if_absent != IfAbsent::Start || !is_newer(VERSION, &welcome.version) {
            return Ok(welcome);
        }
        self.handle_closed("it is being replaced by a newer version".into());
        self.shake_hands(IfAbsent::Replace).await
    }

    async fn shake_hands(&self, if_absent: IfAbsent) -> Result<Welcome, CallError> {
        if !self.state.borrow().connected {
            self.connect(if_absent).await;
        }
        let hello = Hello { protocol: PROTOCOL, version: VERSION.into() };
        let challenge = self.exchange(&hello, &[]).await?.reply;
        self.effects.push(Effect::Prove(challenge.proof_name));
        Ok(self.exchange(&Prove {}, &[]).await?.reply)
    }

    /// Has the host connect, and tells whether it did. Another attempt ends this one.
    pub async fn connect(&self, if_absent: IfAbsent) -> bool {
        let (connecting, connected) = oneshot::channel();
        {
            let mut state = self.state.borrow_mut();
            state.attempt += 1;
            state.connecting = Some(connecting);
        }
        self.effects.push(Effect::Connect(if_absent));
        connected.await.is_ok()
    }

    /// Makes a call on the present connection.
    pub async fn exchange<C: Call>(&self, call: &C, tail: &[u8]) -> Result<Answer<C::Reply>, CallError> {
        let id = self.next_id();
        let bytes = frame::encode(&ClientHeader { id, method: C::METHOD.into(), body: call }, tail);
        if bytes.len() - tail.len() > PREFIX_BYTES + HEADER_BYTES_MAX {
            // The writer would end the connection, and with it the claims of every session here.
            let cause = format!("the request is over {} MiB, and was not sent", HEADER_BYTES_MAX >> 20);
            return Err(CallError::Refused(Refusal::new(Code::PayloadTooLarge, cause)));
        }
        let Answer { reply, tail } = self.send(id, bytes).await?;
        let reply = serde_json::from_str(reply.get())
            .map_err(|error| CallError::Lost(format!("its reply to {} is malformed: {error}", C::METHOD)))?;
        Ok(Answer { reply, tail })
    }

    fn next_id(&self) -> u64 {
        let mut state = self.state.borrow_mut();
        state.last_id += 1;
        state.last_id
    }

    async fn send(&self, id: u64, bytes: Vec<u8>) -> Result<Answer<Box<RawValue>>, CallError> {
        if !self.state.borrow().connected {
            return Err(self.unsent());
        }
        let (waiter, answer) = oneshot::channel();
        self.state.borrow_mut().waiters.insert(id, waiter);
        self.effects.push(Effect::Send(bytes));
        match self.clock.within(ANSWER_MS_MAX, answer).await {
            // The next writer will take what this one turned away, so it is treated as lost with the connection.
            Some(Ok(Err(CallError::Refused(refusal))))
                if refusal.code == Code::CoordinatorUnavailable && self.was_stopped() =>
            {
                self.closed().await
            }
            Some(Ok(answer)) => return answer,
            Some(Err(oneshot::Canceled)) => {}
            None => self.disconnect("it stopped answering".into()),
        }
        Err(CallError::Lost(self.state.borrow().cause.clone()))
    }

    fn unsent(&self) -> CallError {
        CallError::Unsent(self.state.borrow().cause.clone())
    }

    pub fn expect_stop(&self) {
        self.state.borrow_mut().stopping = true;
    }

    /// Whether the writer exits because it was asked to, so that only real work should restart it.
    pub fn was_stopped(&self) -> bool {
        self.state.borrow().stopping
    }

    /// Waits until there is no connection.
    pub async fn closed(&self) {
        if self.state.borrow().connected {
            let (on_close, closed) = oneshot::channel();
            self.state.borrow_mut().on_close.push(on_close);
            let _ = closed.await;
        }
    }

    pub fn disconnect(&self, cause: String) {
        self.effects.push(Effect::Disconnect);
        self.handle_closed(cause);
    }

    pub fn handle_connected(&self) {
        let mut state = self.state.borrow_mut();
        (state.connected, state.stopping) = (true, false);
        if let Some(connecting) = state.connecting.take() {
            let _ = connecting.send(());
        }
    }

    /// Every waiter is dropped, which tells it that its answer is lost.
    pub fn handle_closed(&self, cause: String) {
        self.state.replace_with(|old| State {
            attempt: old.attempt,
            stopping: old.stopping,
            cause,
            ..State::default()
        });
    }

    pub fn handle_bytes(&self, bytes: &[u8]) -> Vec<Pushed> {
        let mut pushes = Vec::new();
        if let Err(error) = self.receive(bytes, &mut pushes) {
            self.disconnect(format!("it sent a malformed frame: {error}"));
        }
        pushes
    }

    fn receive(&self, bytes: &[u8], pushes: &mut Vec<Pushed>) -> Result<(), Box<dyn std::error::Error>> {
        let mut state = self.state.borrow_mut();
        state.decoder.feed(bytes);
        while let Some(frame) = state.decoder.next_frame(FRAME_BYTES_MAX)? {
            let (id, answer) = match serde_json::from_slice(&frame.header)? {
                WriterHeader::Reply { id, body } => (id, Ok(Answer { reply: body, tail: frame.tail })),
                WriterHeader::Refused { id, refusal } => {
                    // A cause may quote a path or an id that an agent chose.
                    let cause = quote::inline(&refusal.cause);
                    (id, Err(CallError::Refused(Refusal { cause, ..refusal })))
                }
                WriterHeader::Push { topic, body } => {
                    pushes.push(Pushed { topic, body });
                    continue;
                }
            };
            if let Some(waiter) = state.waiters.remove(&id) {
                let _ = waiter.send(answer);
            }
        }
        Ok(())
    }
}
