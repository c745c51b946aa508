//! The writer's socket, and the connections to it.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Poll};
use std::time::Duration;

use crate::calls::{Call, enter};
use crate::{Pid, Result, Signal, machine, now, random, scheduler, this_process};

/// One direction.
#[derive(Default)]
struct Pipe {
    bytes: VecDeque<u8>,
    closed: bool,
    /// Nothing arrives before this, not even its end.
    stalled_until: Duration,
}

pub struct Connection {
    /// The client's, then the writer's. Each reads the pipe with its own index.
    processes: [Pid; 2],
    pipes: [Mutex<Pipe>; 2],
    readable: [Signal; 2],
}

impl Connection {
    fn pipe(&self, side: usize) -> MutexGuard<'_, Pipe> {
        self.pipes[side].lock().unwrap()
    }

    fn close(&self) {
        for side in 0..2 {
            self.pipe(side).closed = true;
            self.readable[side].raise();
        }
    }

    /// Ends it, and loses any part of what was on its way.
    pub fn cut(&self) {
        for side in 0..2 {
            let bytes = &mut self.pipe(side).bytes;
            bytes.truncate(random::pick(&[0, random::among(0..=bytes.len()), bytes.len()]));
        }
        self.close();
    }

    /// Holds up one direction.
    pub fn stall(&self, duration: Duration) {
        self.pipe(random::among(0..=1)).stalled_until = now() + duration;
    }
}

/// One end. Dropping it closes the connection.
pub struct Stream {
    connection: Arc<Connection>,
    side: usize,
}

impl Stream {
    /// Gives no bytes at the end of the stream.
    pub fn poll_read(&self, context: &Context, most: usize) -> Poll<Vec<u8>> {
        let mut pipe = self.connection.pipe(self.side);
        if now() < pipe.stalled_until {
            scheduler::wake_at(pipe.stalled_until, context.waker().clone());
            return Poll::Pending;
        }
        let ready = pipe.bytes.len().min(most);
        if ready == 0 && !pipe.closed {
            self.connection.readable[self.side].subscribe(context);
            return Poll::Pending;
        }
        let count = if ready > 0 && random::one_in(8) { random::among(1..=ready) } else { ready };
        Poll::Ready(pipe.bytes.drain(..count).collect())
    }

    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        if self.side == 1 {
            enter(Call::Send)?;
        }
        let mut pipe = self.connection.pipe(1 - self.side);
        if pipe.closed {
            return Err(libc::EPIPE);
        }
        pipe.bytes.extend(bytes);
        self.connection.readable[1 - self.side].raise();
        Ok(())
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.connection.close();
    }
}

#[derive(Default)]
pub(crate) struct Network {
    listener: RefCell<Option<(Pid, VecDeque<Stream>)>>,
    connections: RefCell<Vec<Arc<Connection>>>,
    changed: Signal,
}

/// Raised when a listener or a connection comes, and when a process prints or ends.
pub fn changed() -> &'static Signal {
    &machine().network.changed
}

pub fn listen() {
    machine().network.listener.replace(Some((this_process(), VecDeque::new())));
    changed().raise();
}

pub fn stop_listening(process: Pid) {
    machine().network.listener.borrow_mut().take_if(|(listener, _)| *listener == process);
}

pub async fn accept() -> Stream {
    changed().until(|| machine().network.listener.borrow_mut().as_mut()?.1.pop_front()).await
}

/// `None`: nobody listens.
pub fn connect() -> Option<Stream> {
    let network = &machine().network;
    let mut listener = network.listener.borrow_mut();
    let (writer, backlog) = listener.as_mut()?;
    let (pipes, readable) = Default::default();
    let connection = Arc::new(Connection { processes: [this_process(), *writer], pipes, readable });
    backlog.push_back(Stream { connection: connection.clone(), side: 1 });
    network.connections.borrow_mut().push(connection.clone());
    changed().raise();
    Some(Stream { connection, side: 0 })
}

pub fn open_connections() -> Vec<Arc<Connection>> {
    machine().network.connections.borrow().iter().filter(|it| !it.pipe(0).closed).cloned().collect()
}

pub(crate) fn close_all(process: Pid) {
    stop_listening(process);
    open_connections().iter().filter(|it| it.processes.contains(&process)).for_each(|it| it.close());
    changed().raise();
}
