//! Keeps each session bound to the present connection, across restarts of the writer.

use std::cell::RefCell;

use futures::future::{join, join_all};
use futures::lock::Mutex;
use shoal_wire::Call;
use shoal_wire::sessions::{self as wire, Attach, Attached, Workspace};

use super::Session;
use crate::Client;
use crate::api::runtime::IfAbsent;
use crate::api::sessions::SessionKind;
use crate::runtime::{Answer, CallError};

/// Keeps a writer that dies as it starts from being restarted in a tight loop.
const RESTART_PAUSE_MS: u64 = 200;

pub struct Attachment {
    run: String,
    /// The connection that the session was last bound to, and what the writer said then.
    bound: RefCell<Option<(u64, Attached)>>,
    turn: Mutex<()>,
}

impl Attachment {
    pub fn new(run: String) -> Self {
        Self { run, bound: RefCell::default(), turn: Mutex::default() }
    }
}

impl Session {
    /// Known once the session has been attached.
    pub fn workspace(&self) -> Option<Workspace> {
        self.attachment.bound.borrow().as_ref().map(|(_, attached)| attached.workspace.clone())
    }

    /// The root of its workspace, or nothing before it has been attached.
    pub fn root(&self) -> String {
        self.workspace().map(|workspace| workspace.root).unwrap_or_default()
    }
}

impl Client {
    pub(crate) fn is_attached(&self, session: &Session) -> bool {
        let bound = session.attachment.bound.borrow();
        bound.as_ref().is_some_and(|(connection, _)| Some(*connection) == self.link.connection())
    }

    pub(crate) async fn attach(&self, session: &Session) -> Result<(), CallError> {
        match self.try_attach(session).await {
            Err(CallError::Lost(_)) => self.try_attach(session).await.map_err(unsent),
            attached => attached,
        }
    }

    async fn try_attach(&self, session: &Session) -> Result<(), CallError> {
        if self.is_attached(session) {
            return Ok(());
        }
        self.link.ready(IfAbsent::Start).await?;
        let _turn = session.attachment.turn.lock().await;
        if self.is_attached(session) {
            return Ok(());
        }
        let connection = self.link.connection().unwrap_or_default();
        let report = session.report();
        let attach = Attach {
            session: session.info.id.clone(),
            kind: match session.info.kind {
                SessionKind::Dsh => wire::SessionKind::Dsh,
                SessionKind::Peer => wire::SessionKind::Peer,
                SessionKind::Local => wire::SessionKind::Local,
            },
            directory: session.info.directory.clone(),
            parent: session.info.parent.clone(),
            title: report.title,
            incarnation: session.attachment.bound.borrow().as_ref().map(|(_, bound)| bound.incarnation),
            run: Some(session.attachment.run.clone()),
        };
        let answer = self.link.exchange(&attach, &[]).await;
        let attached = answer.inspect_err(|error| self.note_refusal(session, &error.clone().into()))?.reply;
        session.attachment.bound.replace(Some((connection, attached)));
        self.catch_up(session);
        // The writer takes a new run to be idle.
        if session.activity.borrow().running {
            self.tell(session, &session.report()).await;
        }
        Ok(())
    }

    /// Makes a call in the session's name, starting the writer and attaching if need be.
    pub(crate) async fn call_as<C: Call>(
        &self,
        session: &Session,
        call: &C,
        tail: &[u8],
    ) -> Result<Answer<C::Reply>, CallError> {
        self.attach(session).await?;
        self.link.exchange(call, tail).await
    }

    /// Like [`Self::call_as`], for a call that is harmless to repeat: it survives one lost connection.
    pub(crate) async fn ask_as<C: Call>(
        &self,
        session: &Session,
        call: &C,
    ) -> Result<Answer<C::Reply>, CallError> {
        match self.call_as(session, call, &[]).await {
            Err(CallError::Lost(_)) => self.call_as(session, call, &[]).await,
            answer => answer,
        }
    }

    /// Passes on news that matters only while the session is attached.
    pub(crate) async fn tell<C: Call>(&self, session: &Session, call: &C) {
        if self.is_attached(session) {
            let _ = self.link.exchange(call, &[]).await;
        }
    }

    /// From now on, attaches the open sessions again after each lost connection, so that peers see them.
    pub(crate) fn keep_attached(&self) {
        if !self.sessions.kept_attached.replace(true) {
            self.spawn(async |client| {
                let mut restart = true;
                while !client.shutting_down.get() {
                    restart = client.hold_connection(restart).await;
                    client.clock.sleep(RESTART_PAUSE_MS).await;
                }
            });
        }
    }

    /// Lasts as long as one connection, and tells whether its end calls for a restart of the writer.
    async fn hold_connection(&self, restart: bool) -> bool {
        if !restart && self.link.is_idle() && !self.link.connect(IfAbsent::AwaitStart).await {
            return false;
        }
        if self.shutting_down.get() || self.link.ready(IfAbsent::Start).await.is_err() {
            return false;
        }
        self.hosting.changed.raise();
        join(
            self.offer_to_resume(),
            join_all(self.sessions.all().iter().map(|session| self.attach(session))),
        )
        .await;
        self.link.closed().await;
        !self.link.was_stopped()
    }
}

/// Whatever became of an attachment, the call that needed it was not sent.
fn unsent(error: CallError) -> CallError {
    match error {
        CallError::Lost(cause) => CallError::Unsent(cause),
        other => other,
    }
}
