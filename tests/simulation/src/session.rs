//! A session as dsh runs it: turns and steps, with a log that outlives the host.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use std::time::Duration;

use shoal_core::api::mail::News;
use shoal_core::api::sessions::{Call, SessionEvent, SessionInfo, SessionKind, TurnEnd};
use shoal_core::api::steps::Admission;
use shoal_simulation_machine::random::{self, one_in, pick};
use shoal_simulation_machine::{self as machine, block_on, spend, trace, within};

use crate::host::Host;
use crate::model::{CHECKOUT, Id, Verdict};
use crate::world::World;

/// A tool call whose result is not yet in the log.
#[derive(Clone)]
pub struct OpenCall {
    pub attempt: Id,
    pub call: Call,
    pub tool: &'static str,
    pub arguments: String,
}

#[derive(Default)]
pub struct Session {
    /// The run that owns the log.
    pub run: RefCell<Option<Rc<Run>>>,
    pub calls_left: Cell<usize>,
    pub open_calls: RefCell<Vec<OpenCall>>,
    /// Its person is waiting for it to take a turn.
    pub prompted: Cell<bool>,
}

/// One run of a session, in one host.
pub struct Run {
    pub world: &'static World,
    pub host: Rc<Host>,
    pub index: usize,
    pub id: String,
    pub is_attached: Cell<bool>,
    pub is_idle: Cell<bool>,
    pub is_rung: Cell<bool>,
    /// A newer run has been attached.
    pub is_replaced: Cell<bool>,
    /// The attempts whose outcome it has been promised, oldest first.
    pub promised: RefCell<VecDeque<Id>>,
    /// The file that it believes it has claimed, and since when.
    pub claim: Cell<Option<(usize, Duration)>>,
    has_mended: Cell<bool>,
}

/// The words in which a model is told a lost outcome.
const OUTCOMES: [(&str, Verdict); 5] = [
    ("was applied. Do not repeat", Verdict::Applied),
    ("was sent, as", Verdict::Applied),
    ("not applied, and never will be", Verdict::NotApplied),
    ("not sent, and never will be", Verdict::NotApplied),
    ("cannot be proved whether", Verdict::Unknown),
];

/// Mostly brief, at times long enough for a claim to lapse.
pub fn think() {
    spend(random::duration(Duration::from_millis(pick(&[2, 20, 20, 3_000]))));
}

impl Run {
    /// Opens the session in this host. An earlier run loses the log, and perhaps what it had not flushed.
    pub fn start(world: &'static World, index: usize, host: Rc<Host>, is_for_mail: bool) {
        host.opened.borrow_mut().insert(index);
        let run = Rc::new(Self {
            world,
            host,
            index,
            id: format!("s{index}"),
            is_attached: Cell::new(false),
            is_idle: Cell::new(false),
            is_rung: Cell::new(false),
            is_replaced: Cell::new(false),
            promised: RefCell::default(),
            claim: Cell::new(None),
            has_mended: Cell::new(false),
        });
        let earlier = world.sessions[index].run.replace(Some(run.clone()));
        world.model.borrow_mut().begin_run(index, one_in(2));
        run.host.clone().spawn(move |_| {
            run.open();
            earlier.iter().for_each(|earlier| earlier.is_replaced.set(run.is_attached.get()));
            if is_for_mail {
                run.host.tell(|client| client.resumed(run.id.clone(), None));
            }
            run.live();
        });
    }

    pub fn session(&self) -> &'static Session {
        &self.world.sessions[self.index]
    }

    pub fn owns_log(&self) -> bool {
        self.session().run.borrow().as_deref().is_some_and(|run| std::ptr::eq(run, self))
    }

    pub fn observe(&self, event: SessionEvent) {
        self.host.tell(|client| client.observe(&self.id, event));
    }

    fn open(&self) {
        trace!("OPEN {}", self.id);
        let (id, kind, directory) = (self.id.clone(), SessionKind::Dsh, CHECKOUT.into());
        let info = SessionInfo { id, kind, created_at: 1, directory, parent: None, title: None };
        self.is_attached.set(self.host.run::<()>(|client| client.open(info)).is_ok());
        self.host.tell(|client| client.observe_mail(&self.id, News::Used));
        let receipts = self.world.model.borrow().inboxes[self.index].receipts();
        let _ = self.host.run::<()>(|client| client.recall(self.id.clone(), receipts));
    }

    fn live(&self) {
        let (session, changed) = (self.session(), &self.world.changed);
        while self.owns_log() {
            self.is_idle.set(true);
            changed.raise();
            let called = changed.until(|| (self.is_rung.get() || session.prompted.get()).then_some(()));
            let has_work = session.calls_left.get() > 0;
            let patience = if has_work { random::duration(Duration::from_millis(20)) } else { Duration::MAX };
            let is_prompted = block_on(within(patience, called)).is_none();
            self.is_idle.set(false);
            if self.owns_log() {
                self.turn(is_prompted || session.prompted.get());
            }
        }
        // It has lost the session, but does not know. Whatever it still does must be refused.
        (0..2).for_each(|_| self.act());
    }

    fn turn(&self, is_prompted: bool) {
        trace!("TURN of {}, prompted: {is_prompted}", self.id);
        self.is_rung.set(false);
        self.observe(SessionEvent::Woke);
        if is_prompted {
            self.host.tell(|client| client.observe_mail(&self.id, News::Prompted));
        }
        if !self.has_mended.replace(true) {
            self.mend();
        }
        let (session, mut is_request_due) = (self.session(), is_prompted);
        while self.owns_log() {
            let has_mail = self.step(!is_request_due);
            is_request_due = (is_request_due || has_mail) && session.calls_left.get() > 0 && !one_in(6);
            if is_request_due {
                session.calls_left.update(|left| left - 1);
                self.act();
            } else if !self.host.run(|client| client.prolongs(self.id.clone())).unwrap_or(false) {
                break;
            }
        }
        if !self.owns_log() {
            return;
        }
        self.observe(SessionEvent::TurnEnded(TurnEnd::Completed));
        let _ = self.host.run::<()>(|client| client.confirm(self.id.clone(), Vec::new(), true));
        self.claim.set(None);
        self.observe(SessionEvent::Rested);
        session.prompted.update(|prompted| prompted && !is_prompted);
    }

    /// Asks after the calls that earlier runs left without a result.
    fn mend(&self) {
        let open_calls = self.session().open_calls.borrow().clone();
        for OpenCall { attempt, call, tool, arguments } in open_calls {
            trace::count("session: a call left open by a crash");
            let made = machine::unix_time().as_millis() as u64;
            match self.host.run::<String>(|client| client.account_for(call, tool.into(), arguments, made)) {
                Ok(text) => {
                    self.promised.borrow_mut().push_front(attempt);
                    self.hear(&text);
                }
                Err(_) => self.promised.borrow_mut().push_back(attempt),
            }
        }
    }

    /// What comes before a request to the model. Tells whether mail did.
    pub fn step(&self, only_with_mail: bool) -> bool {
        self.host.tell(|client| client.begin_step(&self.id));
        let admission: Admission = (self.host.run(|client| client.prepare(self.id.clone(), only_with_mail)))
            .unwrap_or_else(|failure| machine::fail(format!("a step failed: {}", failure.message)));
        self.hear(&admission.notices);
        if admission.letters.is_empty() || !self.owns_log() {
            return false;
        }
        self.world.model.borrow_mut().admit(self.index, &admission);
        spend(random::duration(Duration::from_millis(4)));
        if self.owns_log() {
            self.world.model.borrow_mut().inboxes[self.index].flush();
            spend(random::duration(Duration::from_millis(4)));
            let receipts = admission.letters.into_iter().map(|letter| letter.receipt).collect();
            let _ = self.host.run::<()>(|client| client.confirm(self.id.clone(), receipts, true));
        }
        true
    }

    /// Believes what a text says of earlier attempts and of its claim.
    pub fn hear(&self, text: &str) {
        if text.is_empty() {
            return;
        }
        trace!("TOLD {}: {text:.600?}", self.id);
        if text.contains("Your claim on") && text.contains("has ended") {
            self.claim.set(None);
        }
        let found = |(words, verdict): (&'static str, Verdict)| {
            text.match_indices(words).map(move |(at, _)| (at, verdict))
        };
        let mut outcomes: Vec<_> = OUTCOMES.into_iter().flat_map(found).collect();
        outcomes.sort_by_key(|(at, _)| *at);
        for (_, verdict) in outcomes {
            let attempt = self.promised.borrow_mut().pop_front();
            let attempt = attempt.unwrap_or_else(|| machine::fail(format!("an outcome of nothing: {text}")));
            trace::count(&format!("session: a lost outcome told later: {verdict:?}"));
            self.log_result(attempt);
            self.world.model.borrow_mut().conclude(attempt, verdict);
        }
    }

    pub fn log_result(&self, attempt: Id) {
        if self.owns_log() {
            self.session().open_calls.borrow_mut().retain(|open| open.attempt != attempt);
        }
    }
}
