//! Sends each call to its handler.

use std::collections::HashMap;
use std::pin::Pin;
use std::sync::Arc;

use serde_json::value::RawValue;
use shoal_wire::handshake::Stop;
use shoal_wire::{Call, ClientHeader, Code};

use crate::connection::{Bytes, Connection, Outgoing};
use crate::refusal::{Result, refuse};
use crate::writer::Writer;
use crate::{claims, failpoints, files, history, play, sessions};
use crate::{feed, mail, peers};

/// A call from an admitted client. Its handler runs to the end even if the connection closes.
pub struct Request<Body> {
    pub writer: &'static Writer,
    pub connection: Arc<Connection>,
    pub body: Body,
    pub tail: Vec<u8>,
}

pub type RawCall = ClientHeader<Box<RawValue>>;

type Answer = Pin<Box<dyn Future<Output = Outgoing> + Send>>;
type Handler = Box<dyn Fn(Request<RawCall>) -> Result<Answer> + Send + Sync>;

pub struct Router {
    handlers: HashMap<&'static str, Handler>,
}

impl Router {
    pub fn new() -> Self {
        let mut router = Self { handlers: HashMap::new() };
        router.on(stop);
        claims::register(&mut router);
        crate::delegation::register(&mut router);
        crate::doctor::register(&mut router);
        failpoints::register(&mut router);
        feed::register(&mut router);
        files::register(&mut router);
        history::register(&mut router);
        mail::register(&mut router);
        peers::register(&mut router);
        play::register(&mut router);
        sessions::register(&mut router);
        router
    }

    /// Handlers share one thread and start in the order that calls arrive. Whatever may block goes through
    /// [`Writer::offload`].
    pub fn on<C: Call, F>(&mut self, handler: impl Fn(Request<C>) -> F + Send + Sync + 'static)
    where
        F: Future<Output = Result<C::Reply>> + Send + 'static,
    {
        self.on_with_tail(move |request| {
            let reply = handler(request);
            async { Ok((reply.await?, None)) }
        });
    }

    /// For a call whose reply may carry bytes.
    pub fn on_with_tail<C: Call, F>(&mut self, handler: impl Fn(Request<C>) -> F + Send + Sync + 'static)
    where
        F: Future<Output = Result<(C::Reply, Option<Bytes>)>> + Send + 'static,
    {
        let typed = move |Request { writer, connection, body: call, tail }: Request<RawCall>| {
            let reply = handler(Request { writer, connection, body: parse(&call)?, tail });
            Ok(Box::pin(async move { Outgoing::answer(call.id, reply.await) }) as Answer)
        };
        let earlier = self.handlers.insert(C::METHOD, Box::new(typed));
        assert!(earlier.is_none(), "{} has two handlers", C::METHOD);
    }

    pub fn dispatch(&self, request: Request<RawCall>) -> Result<Answer> {
        match self.handlers.get(request.body.method.as_str()) {
            Some(handler) => handler(request),
            None => refuse(
                Code::InvalidArgument,
                format!("this writer has no method {:.80}", request.body.method),
            ),
        }
    }
}

pub fn parse<C: Call>(call: &RawCall) -> Result<C> {
    serde_json::from_str(call.body.get())
        .or_else(|error| refuse(Code::InvalidArgument, format!("{}: {:.300}", C::METHOD, error.to_string())))
}

async fn stop(request: Request<Stop>) -> Result<()> {
    request.writer.stop();
    Ok(())
}
