//! One instance's state, and the `runtime` interface that drives it.

use std::cell::{Cell, RefCell};
use std::ops::Deref;
use std::rc::Rc;

use futures::channel::oneshot;
use shoal_wire::Call;
use shoal_wire::handshake::Stopping;

use crate::api::runtime::{Effect, Failure, IfAbsent, Instant, Options, Ticket};
use crate::failure::{Result, to_failure};
use crate::files::Files;
use crate::history::Baselines;
use crate::hosting::Hosting;
use crate::mail::Mail;
use crate::mcp::Peer;
use crate::panel::Panel;
use crate::runtime::{Answer, CallError, Cancel, Clock, Effects, Link, Pushed, Tasks};
use crate::sessions::Sessions;
use crate::settings::INJECTION_BUDGET_DEFAULT;

pub(crate) const BRIEF_MS: u64 = 5_000;

/// A cheap handle. Each module adds the methods of its own interface.
#[derive(Clone)]
pub struct Client(Rc<State>);

pub struct State {
    pub(crate) options: Options,
    pub(crate) effects: Effects,
    pub(crate) clock: Clock,
    pub(crate) tasks: Tasks,
    pub(crate) link: Link,
    pub(crate) sessions: Sessions,
    pub(crate) files: Files,
    pub(crate) mail: Mail,
    /// In tokens.
    pub(crate) injection_budget: Cell<usize>,
    pub(crate) baselines: Baselines,
    pub(crate) hosting: Hosting,
    pub(crate) peer: Peer,
    pub(crate) panel: Panel,
    /// Shoal's own directories.
    pub(crate) reserved: RefCell<Vec<String>>,
    names_made: Cell<u64>,
    pub(crate) shutting_down: Cell<bool>,
}

impl Deref for Client {
    type Target = State;

    fn deref(&self) -> &State {
        &self.0
    }
}

impl Client {
    pub fn new(options: Options) -> Self {
        let (effects, clock) = (Effects::default(), Clock::default());
        Self(Rc::new(State {
            options,
            tasks: Tasks::new(effects.clone()),
            link: Link::new(effects.clone(), clock.clone()),
            effects,
            clock,
            sessions: Sessions::default(),
            files: Files::default(),
            mail: Mail::default(),
            injection_budget: Cell::new(INJECTION_BUDGET_DEFAULT),
            baselines: Baselines::default(),
            hosting: Hosting::default(),
            peer: Peer::default(),
            panel: Panel::default(),
            reserved: RefCell::default(),
            names_made: Cell::new(0),
            shutting_down: Cell::new(false),
        }))
    }

    pub fn poll(&self, now: Instant) -> Vec<Effect> {
        self.clock.advance(now);
        self.tasks.run();
        let mut effects = self.effects.take();
        effects.extend(self.clock.next_request().map(Effect::WakeAt));
        effects
    }

    pub fn handle_reserved(&self, directories: Vec<String>) {
        self.reserved.replace(directories);
    }

    pub fn handle_connected(&self) {
        self.link.handle_connected();
    }

    pub fn handle_bytes(&self, bytes: &[u8]) {
        for pushed in self.link.handle_bytes(bytes) {
            self.handle_push(&pushed);
        }
    }

    fn handle_push(&self, pushed: &Pushed) {
        self.handle_delegation_push(pushed);
        self.handle_panel_push(pushed);
        if pushed.read::<Stopping>().is_some() {
            self.link.expect_stop();
        }
        self.handle_mail_push(pushed);
    }

    pub fn handle_closed(&self, cause: String) {
        self.link.handle_closed(cause);
    }

    pub fn cancel(&self, ticket: Ticket) {
        self.tasks.cancel(ticket);
    }

    pub fn shut_down(&self) -> Ticket {
        self.shutting_down.set(true);
        self.start(async |client, _| {
            client.files.drained().await;
            client.close_all().await;
            client.link.disconnect("this process is shutting down".into());
            Ok(())
        })
    }

    pub fn take<T: 'static>(&self, ticket: Ticket) -> Result<T, Failure> {
        self.tasks.take(ticket).map_err(to_failure)
    }

    pub(crate) fn start<T: 'static>(
        &self,
        work: impl AsyncFnOnce(Self, Cancel) -> Result<T> + 'static,
    ) -> Ticket {
        let client = self.clone();
        self.tasks.start(async move |cancel| work(client, cancel).await)
    }

    pub(crate) fn spawn(&self, work: impl AsyncFnOnce(Self) + 'static) {
        let client = self.clone();
        self.tasks.spawn(async move { work(client).await });
    }

    /// A name that no other call of this, or of any other instance, gives.
    pub(crate) fn unique_name(&self) -> String {
        format!("{}.{}", self.options.instance, self.names_made.replace(self.names_made.get() + 1))
    }

    /// Waits a short time for work that a step or a command can do without. The work itself goes on.
    pub(crate) async fn briefly<T: 'static>(&self, work: impl AsyncFnOnce(Self) -> T + 'static) -> Option<T> {
        let (done, result) = oneshot::channel();
        self.spawn(async move |client| drop(done.send(work(client).await)));
        self.clock.within(BRIEF_MS, result).await?.ok()
    }

    /// Makes a call that belongs to no session, starting the writer if need be.
    pub(crate) async fn call<C: Call>(&self, call: &C) -> Result<Answer<C::Reply>, CallError> {
        self.link.ready(IfAbsent::Start).await?;
        self.link.exchange(call, &[]).await
    }

    /// Like [`Self::call`], for a call that is harmless to repeat: it survives one lost connection.
    pub(crate) async fn ask<C: Call>(&self, call: &C) -> Result<Answer<C::Reply>, CallError> {
        match self.call(call).await {
            Err(CallError::Lost(_)) => self.call(call).await,
            answer => answer,
        }
    }
}
