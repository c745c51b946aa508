//! One client: admission, then calls in and answers out, each within bounds of its own.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::time::Duration;

use serde::Serialize;
use shoal_wire::frame::{self, Lengths, PREFIX_BYTES};
use shoal_wire::handshake::{Challenge, Hello, PROTOCOL, Prove, Stopping, Welcome, is_newer};
use shoal_wire::limits::{FRAME_BYTES_MAX, HANDSHAKE_BYTES_MAX, HEADER_BYTES_MAX};
use shoal_wire::{Call, Code, Push, Refusal, WriterHeader};
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, watch};

use crate::os::Stream;
use crate::refusal::{Result, refuse};
use crate::router::{self, RawCall, Request, Router};
use crate::writer::{Lifetime, Unfinished, Writer};
use crate::{clock, delegation, log, sessions};

const ADMISSION_TIME_MAX: Duration = Duration::from_secs(10);

/// With this many calls unanswered, or their answers unread, the writer stops reading from the client.
pub const REQUESTS_MAX: usize = 1024;

/// A large call counts as one more for each of these.
const REQUEST_WEIGHT_BYTES: usize = 128 << 10;

/// A client that leaves more than this unread is cut off.
const UNREAD_FRAMES_MAX: usize = 4 * REQUESTS_MAX;
const UNREAD_BYTES_MAX: usize = 4 * FRAME_BYTES_MAX;

const _: () = assert!(FRAME_BYTES_MAX / REQUEST_WEIGHT_BYTES < REQUESTS_MAX);

/// File content, shared so that it is not copied on its way to the store or a socket.
pub type Bytes = Arc<Vec<u8>>;

pub struct Outgoing {
    head: Vec<u8>,
    tail: Option<Bytes>,
    /// What its call holds until the answer has been written.
    call: Option<(OwnedSemaphorePermit, Unfinished)>,
}

impl Outgoing {
    fn new(header: &WriterHeader<impl Serialize>, tail: Option<Bytes>) -> Self {
        let head = frame::encode_without_tail(header, tail.as_deref().map_or(0, Vec::len));
        Self { head, tail, call: None }
    }

    pub fn answer(id: u64, result: Result<(impl Serialize, Option<Bytes>)>) -> Self {
        let answer = match result {
            Ok((body, tail)) => Self::new(&WriterHeader::Reply { id, body }, tail),
            Err(refusal) => return Self::refusal(id, refusal),
        };
        if answer.head.len() > HEADER_BYTES_MAX {
            return Self::refusal(id, Refusal::new(Code::PayloadTooLarge, "the answer does not fit a frame"));
        }
        answer
    }

    fn refusal(id: u64, refusal: Refusal) -> Self {
        // Other causes may quote what a client sent.
        if matches!(refusal.code, Code::StorageError | Code::OutcomeUnknown) {
            log::note(&refusal);
        }
        Self::new(&WriterHeader::<()>::Refused { id, refusal }, None)
    }

    fn bytes(&self) -> usize {
        self.head.len() + self.tail.as_deref().map_or(0, Vec::len)
    }

    async fn write(&self, mut stream: &Stream) -> io::Result<()> {
        stream.write_all(&self.head).await?;
        stream.write_all(self.tail.as_deref().map_or(&[], Vec::as_slice)).await
    }
}

/// How many connections have been admitted.
static ADMITTED: AtomicU64 = AtomicU64::new(0);

pub struct Connection {
    /// Higher for one that was admitted later.
    pub number: u64,
    writer: &'static Writer,
    outbox: mpsc::Sender<Outgoing>,
    unread_bytes: AtomicUsize,
    closed: watch::Sender<bool>,
}

impl Connection {
    /// Never waits, and can be called from any thread.
    pub fn push<P: Push>(&self, body: &P) {
        self.send(Outgoing::new(&WriterHeader::Push { topic: P::TOPIC.into(), body }, None));
    }

    pub fn is_closed(&self) -> bool {
        *self.closed.borrow()
    }

    /// For a handler that waits: nobody will read its answer any more.
    pub async fn closed(&self) {
        let _ = self.closed.subscribe().wait_for(|closed| *closed).await;
    }

    /// For a handler that waits for the client's next call, which a stopping writer would turn away.
    pub async fn unheard(&self) {
        tokio::select! {
            biased;
            () = self.writer.stopping() => {}
            () = self.closed() => {}
        }
    }

    fn send(&self, frame: Outgoing) {
        let unread = self.unread_bytes.fetch_add(frame.bytes(), Ordering::Relaxed);
        let overflows = unread > UNREAD_BYTES_MAX || self.outbox.try_send(frame).is_err();
        if overflows && !self.closed.send_replace(true) {
            log::note("cut off a client that does not read its answers");
        }
    }
}

pub async fn serve(writer: &'static Writer, router: &'static Router, stream: Stream) {
    let mut incoming = BufReader::new(&stream);
    let admitted = tokio::select! {
        admitted = admit(writer, &mut incoming) => admitted.is_ok(),
        () = clock::sleep_until(clock::now() + ADMISSION_TIME_MAX) => false,
    };
    if !admitted {
        return;
    }
    let (outbox, queued) = mpsc::channel(UNREAD_FRAMES_MAX);
    let connection = Arc::new(Connection {
        number: ADMITTED.fetch_add(1, Ordering::Relaxed),
        writer,
        outbox,
        unread_bytes: 0.into(),
        closed: watch::Sender::new(false),
    });
    writer.clients.send_modify(|count| *count += 1);
    let announce_stop = async {
        writer.stopping().await;
        connection.push(&Stopping {});
        connection.closed().await;
    };
    tokio::select! {
        // So that the announcement goes out before any call is turned away.
        biased;
        () = announce_stop => {}
        _ = read_calls(writer, router, &connection, incoming) => {}
        _ = write_frames(&connection, queued, &stream) => {}
        () = connection.closed() => {}
    }
    connection.closed.send_replace(true);
    sessions::disconnect(writer, &connection);
    delegation::disconnect(writer, &connection);
    writer.clients.send_modify(|count| *count -= 1);
}

async fn admit(writer: &Writer, incoming: &mut BufReader<&Stream>) -> io::Result<()> {
    let proof = writer.state.challenge();
    handshake_step(incoming, |Hello { protocol, version }| {
        // A newer client comes to have this writer replaced.
        if protocol != PROTOCOL && !is_newer(&version, &writer.version) {
            let cause = format!(
                "Shoal {} is running, and speaks protocol {PROTOCOL}, not {protocol}; run `shoal install`, then \
                 restart this program",
                writer.version
            );
            return refuse(Code::HostIncompatible, cause);
        }
        Ok(Challenge { proof_name: proof.name.clone() })
    })
    .await?;
    handshake_step(incoming, move |Prove {}| {
        if !proof.is_given() {
            return refuse(
                Code::Unauthorized,
                "the client did not show that it can write in the state directory",
            );
        }
        drop(proof);
        Ok(Welcome {
            version: writer.version.clone(),
            epoch: writer.epoch,
            pid: std::process::id(),
            on_demand: writer.lifetime == Lifetime::UntilIdle,
        })
    })
    .await
}

/// Answers one call, which must be a `C`. A refusal ends the connection.
async fn handshake_step<C: Call>(
    incoming: &mut BufReader<&Stream>,
    answer: impl FnOnce(C) -> Result<C::Reply>,
) -> io::Result<()> {
    let lengths = read_lengths(incoming, HANDSHAKE_BYTES_MAX).await?;
    let (call, _) = read_call(incoming, lengths).await?;
    let reply = if call.method == C::METHOD {
        router::parse(&call).and_then(answer)
    } else {
        refuse(Code::Unauthorized, format!("the client is not admitted; the writer expected {}", C::METHOD))
    };
    let verdict = if reply.is_ok() { Ok(()) } else { Err(io::ErrorKind::PermissionDenied.into()) };
    let answer = Outgoing::answer(call.id, reply.map(|body| (body, None)));
    answer.write(incoming.get_ref()).await.and(verdict)
}

async fn read_lengths(incoming: &mut BufReader<&Stream>, frame_bytes_max: usize) -> io::Result<Lengths> {
    let mut prefix = [0; PREFIX_BYTES];
    incoming.read_exact(&mut prefix).await?;
    Lengths::parse(prefix, frame_bytes_max).map_err(io::Error::other)
}

async fn read_call(incoming: &mut BufReader<&Stream>, lengths: Lengths) -> io::Result<(RawCall, Vec<u8>)> {
    let mut header = vec![0; lengths.header];
    incoming.read_exact(&mut header).await?;
    let call = serde_json::from_slice(&header)?;
    let mut tail = vec![0; lengths.tail];
    incoming.read_exact(&mut tail).await?;
    Ok((call, tail))
}

async fn read_calls(
    writer: &'static Writer,
    router: &'static Router,
    connection: &Arc<Connection>,
    mut incoming: BufReader<&Stream>,
) -> io::Result<()> {
    let allowance = Arc::new(Semaphore::new(REQUESTS_MAX));
    loop {
        let lengths = read_lengths(&mut incoming, FRAME_BYTES_MAX).await?;
        let weight = 1 + (lengths.header + lengths.tail) / REQUEST_WEIGHT_BYTES;
        let permit = allowance.clone().acquire_many_owned(weight as u32).await.expect("it is never closed");
        let (call, tail) = read_call(&mut incoming, lengths).await?;
        let (connection, accepted) = (connection.clone(), writer.accept_work());
        tokio::spawn(async move {
            let id = call.id;
            let request = Request { writer, connection: connection.clone(), body: call, tail };
            let mut answer = match accepted.clone().and_then(|_| router.dispatch(request)) {
                Ok(answer) => answer.await,
                Err(refusal) => Outgoing::refusal(id, refusal),
            };
            answer.call = Some((permit, writer.owe_answer()));
            connection.send(answer);
            drop(accepted);
        });
    }
}

async fn write_frames(
    connection: &Connection,
    mut queued: mpsc::Receiver<Outgoing>,
    stream: &Stream,
) -> io::Result<()> {
    while let Some(frame) = queued.recv().await {
        frame.write(stream).await?;
        connection.unread_bytes.fetch_sub(frame.bytes(), Ordering::Relaxed);
    }
    Ok(())
}
