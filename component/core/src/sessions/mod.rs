//! The sessions that run in this process, and what they are doing.

mod attachment;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use futures::future::join_all;
use shoal_wire::files::OperationId;
use shoal_wire::sessions::{self as wire, Detach, Report, SessionState};
use shoal_wire::{Code, Refusal};

use crate::Client;
use crate::api::runtime::Ticket;
use crate::api::sessions::{Call, SessionEvent, SessionInfo, TurnEnd};
use crate::claims::Claims;
use crate::failure::Result;
use crate::files::Unsettled;
use crate::mail::{Briefing, Inbox, Missed, Standing, Touches, Waker};
use crate::quote;
use crate::shell::Watch;
use crate::steps::EarlyLook;
use attachment::Attachment;

#[derive(Default)]
pub struct Sessions {
    open: RefCell<BTreeMap<String, Rc<Session>>>,
    kept_attached: Cell<bool>,
    runs: Cell<u64>,
}

pub struct Session {
    pub info: SessionInfo,
    /// Mutations whose outcome the model has yet to learn.
    pub unsettled: RefCell<Vec<Unsettled>>,
    /// For the model's next step.
    pub notices: RefCell<Vec<String>>,
    pub claims: Claims,
    pub watch: Watch,
    pub early_look: Cell<Option<EarlyLook>>,
    pub inbox: Inbox,
    pub standing: Standing,
    pub waker: Waker,
    pub missed: Missed,
    pub touches: Touches,
    pub briefing: Cell<Briefing>,
    attachment: Attachment,
    activity: RefCell<Activity>,
    operations: Cell<u64>,
}

#[derive(Default)]
struct Activity {
    running: bool,
    open_questions: u32,
    last_turn: Option<wire::TurnEnd>,
    title: Option<String>,
}

impl Sessions {
    pub fn get(&self, id: &str) -> Result<Rc<Session>> {
        self.open.borrow().get(id).cloned().ok_or_else(|| {
            Refusal::new(Code::SessionNotFound, format!("session {} is not running here", quote::inline(id)))
        })
    }

    pub fn all(&self) -> Vec<Rc<Session>> {
        self.open.borrow().values().cloned().collect()
    }
}

impl Session {
    pub fn id(&self) -> &str {
        &self.info.id
    }

    pub fn is_running(&self) -> bool {
        self.activity.borrow().running
    }

    /// Names a model's tool call in the writer's journal, the same in every run of the session.
    pub fn call_key(&self, position: u64) -> String {
        format!("{}:{position}", self.info.created_at)
    }

    /// A real path as this session should be shown it.
    pub fn shorten(&self, path: &str) -> String {
        quote::path_from(&self.info.directory, path)
    }

    pub fn list_paths(&self, paths: &[String]) -> String {
        quote::list(paths.iter().map(|path| self.shorten(path)), ", ")
    }

    fn report(&self) -> Report {
        let activity = self.activity.borrow();
        let state = match (activity.running, activity.open_questions) {
            (false, _) => SessionState::Idle,
            (true, 0) => SessionState::Running,
            (true, _) => SessionState::Waiting,
        };
        Report {
            session: self.info.id.clone(),
            state: Some(state),
            last_turn: activity.last_turn,
            title: activity.title.clone(),
        }
    }
}

impl Activity {
    fn observe(&mut self, event: SessionEvent) {
        match event {
            SessionEvent::Woke => self.running = true,
            SessionEvent::Rested => (self.running, self.open_questions) = (false, 0),
            SessionEvent::Asked => self.open_questions += 1,
            SessionEvent::Answered => self.open_questions = self.open_questions.saturating_sub(1),
            SessionEvent::Titled(title) => self.title = Some(title),
            SessionEvent::TurnEnded(end) => {
                self.last_turn = Some(match end {
                    TurnEnd::Completed => wire::TurnEnd::Completed,
                    TurnEnd::Failed => wire::TurnEnd::Failed,
                    TurnEnd::Interrupted => wire::TurnEnd::Interrupted,
                });
            }
        }
    }
}

impl Client {
    pub fn open(&self, info: SessionInfo) -> Ticket {
        let session = self.register(info);
        self.start(async move |client, _| {
            client.keep_attached();
            client.attach(&session).await?;
            Ok(())
        })
    }

    pub(crate) fn register(&self, info: SessionInfo) -> Rc<Session> {
        let run = self.sessions.runs.replace(self.sessions.runs.get() + 1);
        let session = Rc::new(Session {
            activity: Activity { title: info.title.clone(), ..Activity::default() }.into(),
            info,
            unsettled: RefCell::default(),
            notices: RefCell::default(),
            claims: Claims::default(),
            watch: Watch::default(),
            early_look: Cell::default(),
            inbox: Inbox::default(),
            standing: Standing::default(),
            waker: Waker::default(),
            missed: Missed::default(),
            touches: Touches::default(),
            briefing: Cell::default(),
            attachment: Attachment::new(format!("{}.{run}", self.options.instance)),
            operations: Cell::new(0),
        });
        self.files.forget_session(session.id());
        self.sessions.open.borrow_mut().insert(session.info.id.clone(), session.clone());
        session
    }

    pub fn close(&self, id: &str) {
        let Some(session) = self.sessions.open.borrow_mut().remove(id) else { return };
        session.claims.end_all();
        self.files.forget_session(id);
        self.spawn(async move |client| client.detach(&session).await);
    }

    pub(crate) async fn close_all(&self) {
        let sessions = self.sessions.open.take();
        join_all(sessions.values().map(|session| self.detach(session))).await;
    }

    async fn detach(&self, session: &Session) {
        // If it was opened again meanwhile, the new run has replaced this one and must stay.
        if self.sessions.get(session.id()).is_err() {
            self.tell(session, &Detach { session: session.info.id.clone() }).await;
        }
    }

    pub fn observe(&self, id: &str, event: SessionEvent) {
        let Ok(session) = self.sessions.get(id) else { return };
        if matches!(event, SessionEvent::Rested) {
            session.claims.end_all();
            self.came_to_rest(session.clone());
        }
        session.activity.borrow_mut().observe(event);
        let report = session.report();
        self.spawn(async move |client| client.tell(&session, &report).await);
    }

    /// A new id for a mutation. It differs from those of any instance before this one.
    pub(crate) fn next_operation(&self, session: &Session, call: &Call) -> OperationId {
        let number = session.operations.replace(session.operations.get() + 1);
        OperationId {
            call: session.call_key(call.position),
            part: format!("{}.{number}{}", self.options.instance, part_suffix(call)),
        }
    }
}

/// Ends the id of each of the call's mutations. The model picks a call's id, so only its hash has a bound.
pub fn part_suffix(call: &Call) -> String {
    format!("@{:.16}", shoal_wire::Hash::of(call.id.as_bytes()).to_string())
}
