//! One run from beginning to end: work under faults, then calm, in which everything must come right.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use shoal_core::api::mail::{self, Order};
use shoal_simulation_machine::disk::{ROOT, disk};
use shoal_simulation_machine::random::{self, pick};
use shoal_simulation_machine::{self as machine, Signal, block_on, calls, fail, spend, trace, within};

use crate::host::Host;
use crate::model::{CHECKOUT, Id, Model};
use crate::plan::{Fault, Focus, Plan, Work};
use crate::session::{Run, Session};
use crate::writers::{STATE_DIR, Writers};
use crate::{editor, faults, person};

/// Longer than all the outages and timeouts of a run together.
const RUN_TIME_MAX: Duration = Duration::from_secs(3_600);

/// How long after the last fault everything that was due must have happened.
const SETTLING_TIME: Duration = Duration::from_secs(120);

pub struct World {
    pub plan: Plan,
    pub model: RefCell<Model>,
    pub writers: Writers,
    pub hosts: RefCell<Vec<Rc<Host>>>,
    pub sessions: Vec<Session>,
    /// The attempt that each position in a log made.
    pub calls: RefCell<BTreeMap<u64, Id>>,
    pub is_calm: Cell<bool>,
    pub changed: Signal,
    last_position: Cell<u64>,
    /// How long all outages last together. One may put off the next.
    outages: Cell<Duration>,
}

pub fn make_directories() {
    let git = format!("{CHECKOUT}/.git");
    for path in ["/tmp", "/simulated", STATE_DIR, CHECKOUT, &git] {
        editor::make_directory(path, 0o700);
    }
    editor::replace(&format!("{git}/HEAD"), "ref: refs/heads/main\n");
}

/// Leaves the disk as it is after one earlier use, so that most runs need not make a database.
pub fn use_once() {
    make_directories();
    let world = World::new(Plan::draw(Focus::default()));
    drop(world.writers.connect().expect("the writer starts"));
    person::stop_writer(world);
    disk().lose_power(100);
}

pub fn simulate(focus: Focus) {
    let plan = Plan::draw(focus);
    trace!("{plan:?}");
    if plan.first_use {
        *disk() = Default::default();
        make_directories();
    }
    disk().traits = plan.disk;
    let settings = format!("lease_ttl_ms = {}\nwake_budget = 1000\n", plan.lease_ms);
    editor::replace(&format!("{STATE_DIR}/config.toml"), &settings);
    let world = World::new(plan);
    let calls = if focus.script.is_some() { 0 } else { world.plan.calls };
    world.sessions.iter().for_each(|session| session.calls_left.set(calls));
    (0..world.plan.hosts).for_each(|_| drop(world.add_host()));
    (0..world.plan.sessions).for_each(|index| world.reopen(index, Duration::ZERO));
    match focus.script {
        Some(script) => {
            spend(Duration::from_secs(2));
            script(world);
        }
        None => machine::spawn(|| faults::inflict(world)),
    }

    let has_worked = || world.sessions.iter().all(|session| session.calls_left.get() == 0);
    world.await_rest(RUN_TIME_MAX, "the sessions' work", has_worked);
    world.calm_down();
    world.check_recovery();
    if world.plan.audit {
        world.audit();
    }
}

impl World {
    fn new(plan: Plan) -> &'static Self {
        Box::leak(Box::new(Self {
            model: Model::new(&plan).into(),
            writers: Writers::default(),
            hosts: RefCell::default(),
            sessions: (0..plan.sessions).map(|_| Session::default()).collect(),
            calls: RefCell::default(),
            is_calm: Cell::new(false),
            changed: Signal::new(),
            last_position: Cell::new(0),
            outages: Cell::default(),
            plan,
        }))
    }

    pub fn next_position(&self) -> u64 {
        self.last_position.update(|last| last + 1);
        self.last_position.get()
    }

    /// Notes that a fault lasts this long.
    pub fn outage(&self, duration: Duration) -> Duration {
        self.outages.update(|sum| sum + duration);
        duration
    }

    pub fn live_run(&self, index: usize) -> Option<Rc<Run>> {
        self.sessions[index].run.borrow().clone().filter(|run| run.host.is_alive())
    }

    pub fn add_host(&'static self) -> Rc<Host> {
        let host = Host::start("host", &self.writers);
        host.tell(|client| {
            client.read_settings(r#"{"injection_budget": 700}"#).expect("it is within bounds");
            client.describe_host(mail::Host { home: "home".into(), resumes: true, archived: Vec::new() });
        });
        host.spawn(move |host| {
            loop {
                self.follow(&host, host.run(|client| client.next_order()).expect("nothing cancels it"));
            }
        });
        self.hosts.borrow_mut().push(host.clone());
        host
    }

    fn follow(&'static self, host: &Rc<Host>, order: Order) {
        let index = |session: &str| session[1..].parse::<usize>().expect("it is a session of the plan");
        match order {
            Order::Ring(session) => {
                trace::count("mail: woke a session");
                let here = self.live_run(index(&session)).filter(|run| Rc::ptr_eq(&run.host, host));
                here.iter().for_each(|run| run.is_rung.set(true));
                self.changed.raise();
            }
            Order::Resume(session) if self.live_run(index(&session)).is_some() => {
                host.tell(|client| client.resumed(session, Some("it is open in another host".into())));
            }
            Order::Resume(session) => {
                trace::count("mail: resumed a stored session");
                Run::start(self, index(&session), host.clone(), true);
            }
            Order::LetGo(_) | Order::Ask(_) | Order::Publish(_) => {}
        }
    }

    /// Replaces the hosts that have died. Their sessions' people come back after a while.
    pub fn restart_hosts(&'static self) {
        let dead = self.hosts.borrow_mut().extract_if(.., |host| !host.is_alive()).count();
        (0..dead).for_each(|_| drop(self.add_host()));
        for index in (0..self.plan.sessions).filter(|index| self.live_run(*index).is_none()) {
            self.reopen(index, random::duration(Duration::from_secs(1)));
        }
    }

    fn reopen(&'static self, index: usize, delay: Duration) {
        machine::spawn(move || {
            spend(delay);
            if self.live_run(index).is_none() {
                // A host may still have an older run of it, which opening it there would replace unseen.
                let hosts = self.hosts.borrow().clone();
                let is_clear = |host: &&Rc<Host>| !host.opened.borrow().contains(&index);
                let clear: Vec<_> = hosts.iter().filter(is_clear).cloned().collect();
                Run::start(self, index, if clear.is_empty() { self.add_host() } else { pick(&clear) }, false);
            }
        });
    }

    fn await_rest(&self, limit: Duration, what: &str, holds: impl Fn() -> bool) {
        let is_at_rest =
            |index| self.live_run(index).is_some_and(|run| run.is_idle.get() && !run.is_rung.get());
        let look = || ((0..self.plan.sessions).all(is_at_rest) && holds()).then_some(());
        if block_on(within(limit, self.changed.until(look))).is_none() {
            fail(format!("stuck: {what} did not end within {limit:?}"));
        }
    }

    fn calm_down(&self) {
        self.is_calm.set(true);
        calls::set_errors(None);
        calls::stall_next(Duration::ZERO);
        spend(self.outages.get() + Duration::from_secs(2));
        trace!("CALM");
    }

    fn prompt_all(&self) {
        self.sessions.iter().for_each(|session| session.prompted.set(true));
        self.changed.raise();
        self.await_rest(SETTLING_TIME, "a turn", || {
            self.sessions.iter().all(|session| !session.prompted.get())
        });
    }

    pub fn check_woken(&self) {
        let sessions = || 0..self.plan.sessions;
        let is_woken = |index| self.model.borrow().mail_due(index).all(|message| !message.wakes);
        // Only a writer that a person stopped waits for work before it runs again.
        if !self.writers.alive().is_empty() {
            self.await_rest(SETTLING_TIME, "the wait of a woken session for its mail", || {
                sessions().all(is_woken)
            });
        }
    }

    fn check_recovery(&'static self) {
        let sessions = || 0..self.plan.sessions;
        self.check_woken();
        person::end_holds(self);
        spend(Duration::from_secs(1));
        let is_owed = |index: usize| {
            self.model.borrow().mail_due(index).next().is_some()
                || !self.sessions[index].open_calls.borrow().is_empty()
                || self.live_run(index).is_some_and(|run| !run.promised.borrow().is_empty())
        };
        // A step admits only so much.
        let steps = self.model.borrow().attempts.len() * 3;
        for _ in 0..steps {
            if sessions().any(is_owed) {
                self.prompt_all();
            }
        }
        sessions().for_each(|index| self.model.borrow().check_inbox(index, true));
        if let Some(index) = sessions().find(|index| is_owed(*index)) {
            fail(format!("stuck: s{index} was never told what became of a call"));
        }
        self.await_rest(SETTLING_TIME, "a turn", || true);
        self.model.borrow().check_files();
        person::check_saves(self);
        self.check_writable(random::among(0..=self.plan.sessions - 1));
    }

    /// Has a session do something out of turn, and waits for it.
    pub fn within_run(&'static self, index: usize, work: impl FnOnce(&Run) + 'static) {
        let run = self.live_run(index).expect("it is open");
        let is_done = Rc::new(Cell::new(false));
        let done = is_done.clone();
        run.host.clone().spawn(move |_| {
            work(&run);
            done.set(true);
            self.changed.raise();
        });
        if block_on(within(SETTLING_TIME, self.changed.until(|| is_done.get().then_some(())))).is_none() {
            fail(format!("stuck: a call of s{index} did not end"));
        }
    }

    /// No claim, turn or hold is left in the session's way.
    pub fn check_writable(&'static self, index: usize) {
        self.within_run(index, |run| {
            if let Err(failure) = run.insert(random::among(0..=self.plan.files - 1), Work::Edit) {
                fail(format!("stuck: an edit fails although all is calm: {}", failure.message));
            }
        });
    }

    fn audit(&'static self) {
        trace!("AUDIT");
        faults::cut_power(self);
        person::end_holds(self);
        person::check_history(self);
        spend(Duration::from_secs(1));
        // The manual allows a power cut to leave one behind.
        if !self.plan.faults.contains(&Fault::PowerCut) {
            let checkout = disk().find(ROOT, CHECKOUT).expect("it exists");
            let names = disk().inode(checkout).names();
            if let Some(name) = names.iter().find(|name| name.starts_with(".shoal-")) {
                fail(format!("litter: {name} is left in the checkout"));
            }
        }
    }
}
