//! A process with one instance of the component. It carries out effects as the plugin and the command do.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::future::poll_fn;
use std::pin::Pin;
use std::rc::Rc;
use std::task::Poll;
use std::time::Duration;

use shoal_core::Client;
use shoal_core::api::runtime::{Effect, Failure, IfAbsent, Instant, Options, Ticket};
use shoal_simulation_machine::disk::{ROOT, disk};
use shoal_simulation_machine::network::{self, Stream};
use shoal_simulation_machine::{self as machine, Pid, Signal, Sleep, block_on, trace, wait_until};
use shoal_wire::handshake::LOCK_NAME;

use crate::writers::{STATE_DIR, Writers};

/// Calls that show a path to have been taken, for the counts.
const NOTABLE_CALLS: [&str; 4] = ["operation.settle", "operation.list", "file.pass_turn", "recovery.decide"];

pub struct Host {
    pub process: Pid,
    /// The sessions that have run here, by index.
    pub opened: RefCell<BTreeSet<usize>>,
    client: Client,
    writers: &'static Writers,
    stream: RefCell<Option<Stream>>,
    /// Rises whenever an attempt to connect is no longer wanted.
    attempt: Cell<u64>,
    timer: RefCell<Option<Sleep>>,
    is_due: Cell<bool>,
    due: Signal,
    finished: RefCell<BTreeSet<Ticket>>,
    finishing: Signal,
}

impl Host {
    pub fn start(name: &str, writers: &'static Writers) -> Rc<Self> {
        let process = machine::new_process(name.into());
        let host = Rc::new(Self {
            process,
            client: Client::new(Options { umask: 0o022, instance: format!("i{}", process.0) }),
            writers,
            opened: RefCell::default(),
            stream: RefCell::default(),
            attempt: Cell::new(0),
            timer: RefCell::default(),
            is_due: Cell::new(false),
            due: Signal::new(),
            finished: RefCell::default(),
            finishing: Signal::new(),
        });
        host.spawn(|host| host.pump());
        host
    }

    pub fn is_alive(&self) -> bool {
        machine::is_alive(self.process)
    }

    pub fn spawn(self: &Rc<Self>, work: impl FnOnce(Rc<Self>) + 'static) {
        let host = self.clone();
        machine::spawn_in(self.process, move || work(host));
    }

    pub fn tell<T>(&self, call: impl FnOnce(&Client) -> T) -> T {
        self.is_due.set(true);
        self.due.raise();
        call(&self.client)
    }

    /// Begins work and waits for its result. Only the host's own threads may.
    pub fn run<T: 'static>(&self, begin: impl FnOnce(&Client) -> Ticket) -> Result<T, Failure> {
        let ticket = self.tell(begin);
        wait_until(&self.finishing, || self.finished.borrow_mut().remove(&ticket));
        self.client.take(ticket)
    }

    fn pump(self: Rc<Self>) {
        loop {
            block_on(poll_fn(|context| {
                self.due.subscribe(context);
                let read = self.stream.borrow().as_ref().map(|stream| stream.poll_read(context, usize::MAX));
                match read {
                    Some(Poll::Ready(bytes)) if bytes.is_empty() => {
                        self.stream.take();
                        self.tell(|client| client.handle_closed("the connection was closed".into()));
                    }
                    Some(Poll::Ready(bytes)) => {
                        trace!("  <- {}", printable(&bytes));
                        self.tell(|client| client.handle_bytes(&bytes));
                    }
                    _ => {}
                }
                let rang = self.timer.borrow_mut().take_if(|timer| Pin::new(timer).poll(context).is_ready());
                if self.is_due.take() || rang.is_some() { Poll::Ready(()) } else { Poll::Pending }
            }));
            let (monotonic_ms, unix_ms) =
                (machine::now().as_millis() as u64, machine::unix_time().as_millis() as u64);
            for effect in self.client.poll(Instant { monotonic_ms, unix_ms }) {
                self.carry_out(effect);
            }
        }
    }

    fn carry_out(self: &Rc<Self>, effect: Effect) {
        match effect {
            Effect::Connect(if_absent) => {
                let attempt = self.hang_up();
                self.spawn(move |host| host.connect(if_absent, attempt));
            }
            Effect::Disconnect => drop(self.hang_up()),
            Effect::Prove(name) => {
                let mut disk = disk();
                let lock = disk.find(ROOT, &format!("{STATE_DIR}/{LOCK_NAME}"));
                let proof = disk.entry(ROOT, &format!("{STATE_DIR}/{name}"));
                let _ = lock.and_then(|lock| disk.link(lock, proof?));
            }
            Effect::Send(bytes) => {
                trace!("  -> {}", printable(&bytes));
                let head =
                    String::from_utf8_lossy(&bytes[shoal_wire::frame::PREFIX_BYTES..bytes.len().min(64)]);
                if let Some(call) = NOTABLE_CALLS.iter().find(|call| head.contains(**call)) {
                    trace::count(&format!("call: {call}"));
                }
                // The reading side reports the end.
                let _ = self.stream.borrow().as_ref().map(|stream| stream.write(&bytes));
            }
            Effect::Finished(ticket) => {
                self.finished.borrow_mut().insert(ticket);
                self.finishing.raise();
            }
            Effect::WakeAt(at) => {
                let left = Duration::from_millis(at).saturating_sub(machine::now());
                self.timer.replace(Some(machine::sleep(left)));
            }
        }
    }

    fn hang_up(&self) -> u64 {
        self.stream.take();
        self.attempt.update(|attempt| attempt + 1);
        self.attempt.get()
    }

    fn connect(&self, if_absent: IfAbsent, attempt: u64) {
        let is_wanted = || self.attempt.get() == attempt;
        let connected = match if_absent {
            IfAbsent::Start | IfAbsent::Replace => self.writers.connect(),
            IfAbsent::GiveUp => network::connect().ok_or_else(|| "no writer listens".into()),
            IfAbsent::AwaitStart => block_on(network::changed().until(|| match is_wanted() {
                true => network::connect().map(Ok),
                false => Some(Err(String::new())),
            })),
        };
        match connected {
            _ if !is_wanted() => {}
            Ok(stream) => {
                self.stream.replace(Some(stream));
                self.tell(Client::handle_connected);
            }
            Err(cause) => self.tell(|client| client.handle_closed(cause)),
        }
    }
}

fn printable(bytes: &[u8]) -> String {
    let shown = bytes.iter().filter(|byte| byte.is_ascii_graphic() || **byte == b' ');
    shown.take(400).map(|byte| char::from(*byte)).collect()
}
