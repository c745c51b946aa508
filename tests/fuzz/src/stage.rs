//! A real client on a virtual clock, facing a writer whose answers the input distorts.

use arbitrary::Unstructured;
use serde_json::{Value, json};
use shoal_core::Client;
use shoal_core::api::files::Target;
use shoal_core::api::runtime::{Effect, Instant, Options, Ticket};
use shoal_core::api::sessions::{Call, SessionEvent, SessionInfo, SessionKind};
use shoal_core::api::tools::Place;
use shoal_wire::frame::{self, Decoder};
use shoal_wire::limits::FRAME_BYTES_MAX;
use shoal_wire::{ClientHeader, WriterHeader};

use crate::samples::{self, ROOT, SESSION};

/// Work that takes more polls is cancelled and loses its writer, and must then end within as many again.
const POLLS_MAX: usize = 200;

const NUMBERS: [u64; 8] = [0, 1, 2, 3, 10, 1 << 20, u32::MAX as u64, u64::MAX];
const STRINGS: [&str; 8] = ["", "é", "/", "\n\u{1b}", "..", SESSION, ROOT, "/project/é"];
const CODES: [&str; 8] = [
    "STORAGE_ERROR",
    "OUTCOME_UNKNOWN",
    "COORDINATOR_UNAVAILABLE",
    "STALE_INSTANCE",
    "FILE_BUSY",
    "STALE_FENCING_TOKEN",
    "PERMISSION_REQUIRED",
    "RESYNC_REQUIRED",
];

pub struct Stage<'a> {
    pub client: Client,
    /// Once it is used up, the writer answers well.
    pub noise: Unstructured<'a>,
    /// The methods called so far.
    pub called: Vec<String>,
    calls: u64,
    now_ms: u64,
    wake_at_ms: u64,
    decoder: Decoder,
    reachable: bool,
}

pub fn place(name: &str) -> Place {
    let path = std::path::Path::new(ROOT).join(name).display().to_string();
    Place { target: Target { path, display_path: name.into() }, is_link: false }
}

impl<'a> Stage<'a> {
    /// With one running session.
    pub fn new(kind: SessionKind, noise: &'a [u8]) -> Self {
        let mut stage = Self {
            client: Client::new(Options { umask: 0o22, instance: "instance".into() }),
            noise: Unstructured::new(noise),
            called: Vec::new(),
            calls: 0,
            now_ms: 0,
            wake_at_ms: 0,
            decoder: Decoder::default(),
            reachable: true,
        };
        let (id, directory) = (SESSION.into(), ROOT.into());
        let info = SessionInfo { id, kind, created_at: 1, directory, parent: None, title: None };
        let opened = stage.client.open(info);
        stage.client.observe(SESSION, SessionEvent::Woke);
        stage.finish(opened);
        stage
    }

    pub fn next_call(&mut self) -> Call {
        self.calls += 1;
        Call { session: SESSION.into(), position: self.calls, id: "call".into(), by_program: false }
    }

    pub fn finish(&mut self, ticket: Ticket) {
        for poll in 0..2 * POLLS_MAX {
            if poll == POLLS_MAX {
                self.client.cancel(ticket);
                self.cut_off();
            }
            if self.poll().contains(&ticket) {
                self.reachable = true;
                return;
            }
        }
        panic!("the work never ends; it last called {:?}", self.called.last());
    }

    fn cut_off(&mut self) {
        self.reachable = false;
        self.client.handle_closed("it is gone".into());
    }

    /// Gives the tickets that finished. Time passes only while nothing else happens.
    fn poll(&mut self) -> Vec<Ticket> {
        let effects = self.client.poll(Instant { monotonic_ms: self.now_ms, unix_ms: self.now_ms });
        let is_idle = effects.iter().all(|effect| matches!(effect, Effect::WakeAt(_)));
        let (mut finished, mut connected) = (Vec::new(), true);
        for effect in effects {
            match effect {
                Effect::Connect(_) if self.reachable => {
                    self.decoder = Decoder::default();
                    self.client.handle_connected();
                }
                Effect::Connect(_) => self.cut_off(),
                Effect::Disconnect => connected = false,
                Effect::Send(bytes) if connected => connected = self.answer(&bytes),
                Effect::Finished(ticket) => finished.push(ticket),
                Effect::WakeAt(at_ms) => self.wake_at_ms = at_ms,
                _ => {}
            }
        }
        if is_idle {
            // A distorted lease may ask for a time that no clock reaches.
            self.now_ms = self.wake_at_ms.clamp(self.now_ms, self.now_ms + 3_600_000);
        }
        finished
    }

    /// Tells whether the connection goes on.
    fn answer(&mut self, bytes: &[u8]) -> bool {
        self.decoder.feed(bytes);
        while let Some(frame) = self.decoder.next_frame(FRAME_BYTES_MAX).expect("it is within the limit") {
            let ClientHeader::<Value> { id, method, body } = serde_json::from_slice(&frame.header).unwrap();
            let (mut body, tail) = samples::reply(&method, &body);
            let mut tail = tail.as_bytes();
            self.called.push(method);
            match self.draw(32) {
                0..=15 => {}
                16..=25 => self.distort(&mut body),
                26 => tail = self.bytes(),
                27 => self.push(),
                28 => {
                    let refusal = samples::refusal(CODES[self.draw(CODES.len())]);
                    self.client.handle_bytes(&frame::encode(
                        &json!({"refused": {"id": id, "refusal": refusal}}),
                        &[],
                    ));
                    continue;
                }
                29 => {
                    let garbage = self.bytes();
                    self.client.handle_bytes(garbage);
                }
                30 => continue,
                _ => {
                    self.client.handle_closed("it died".into());
                    return false;
                }
            }
            self.client.handle_bytes(&frame::encode(&WriterHeader::Reply { id, body }, tail));
        }
        true
    }

    fn push(&mut self) {
        let mut pushes = samples::pushes();
        let (topic, body) = &mut pushes[self.draw(8)];
        self.distort(body);
        self.client.handle_bytes(&frame::encode(&WriterHeader::Push { topic: (*topic).into(), body }, &[]));
    }

    /// Changes up to three parts of `body`, mostly to other values of their own type.
    fn distort(&mut self, body: &mut Value) {
        for _ in 0..self.draw(4) {
            let mut part = &mut *body;
            while let Some(step) = self.step_into(part) {
                part = part.pointer_mut(&step).expect("it was just found");
            }
            *part = match (part.take(), self.draw(8)) {
                (Value::Null, 0..4) => json!({"before": 1}),
                (_, 7) => Value::Null,
                (Value::Bool(flag), _) => json!(!flag),
                (Value::Number(_), _) => json!(NUMBERS[self.draw(NUMBERS.len())]),
                (Value::Array(_), 0..4) => json!([]),
                (Value::Array(items), _) => json!([items.clone(), items].concat()),
                (Value::String(text), 0) if text.len() < 100 => json!(text.repeat(1000)),
                (_, 1..4) => json!(String::from_utf8_lossy(self.bytes())),
                _ => json!(STRINGS[self.draw(STRINGS.len())]),
            };
        }
    }

    fn step_into(&mut self, value: &Value) -> Option<String> {
        match value {
            Value::Object(fields) => fields.keys().nth(self.draw(fields.len())).map(|key| format!("/{key}")),
            Value::Array(items) => {
                Some(self.draw(items.len() + 1)).filter(|&at| at < items.len()).map(|at| format!("/{at}"))
            }
            _ => None,
        }
    }

    /// A number below `end`.
    pub fn draw(&mut self, end: usize) -> usize {
        self.noise.choose_index(end).unwrap_or(0)
    }

    fn bytes(&mut self) -> &'a [u8] {
        let length = self.draw(32).min(self.noise.len());
        self.noise.bytes(length).expect("that many are left")
    }
}

/// Work holds its client, so what is left running would add up over millions of inputs.
impl Drop for Stage<'_> {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.noise = Unstructured::new(&[]);
            self.finish(self.client.shut_down());
            self.cut_off();
            (0..8).for_each(|_| drop(self.poll()));
        }
    }
}
