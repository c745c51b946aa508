//! Processes and threads. Whichever event is due first happens next, and the clock jumps to it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::Duration;

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};

use crate::{files, machine, network, random, trace};

const STACK_BYTES: usize = 1 << 20;
const WAKING_MAX: Duration = Duration::from_micros(100);

/// Far more than any run needs, so what exceeds it spins.
const SWITCHES_MAX: u64 = 3_000_000;

/// The wall clock at the start of every run.
const UNIX_START: Duration = Duration::from_secs(1_800_000_000);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pid(pub usize);

impl Pid {
    /// The process of the first thread. It stands for the world outside: it wakes at once, and nothing ends it.
    pub const WORLD: Self = Self(0);
}

struct Process {
    name: String,
    alive: bool,
    paused_until: Duration,
    output: String,
}

struct Thread {
    process: Pid,
    /// `None` while it runs, and once it has ended.
    coroutine: Option<Coroutine<(), (), (), DefaultStack>>,
    yielder: *const Yielder<(), ()>,
    waker: Waker,
    parked: bool,
    woken: bool,
}

enum Event {
    Resume(usize),
    Wake(Waker),
}

#[derive(Default)]
pub(crate) struct Scheduler {
    now: Duration,
    wall_clock_skew_ms: i64,
    /// By time, then in the order queued.
    events: BTreeMap<(Duration, u64), Event>,
    queued: u64,
    processes: Vec<Process>,
    threads: Vec<Thread>,
    current: usize,
    spare_stacks: Vec<DefaultStack>,
    ending: Option<Option<String>>,
}

impl Scheduler {
    fn queue(&mut self, at: Duration, event: Event) {
        self.queued += 1;
        self.events.insert((at.max(self.now), self.queued), event);
    }

    fn thread(&mut self) -> &mut Thread {
        &mut self.threads[self.current]
    }

    /// A killed thread's stack is left as it is for good, since a static may point into it.
    fn retire(&mut self, coroutine: Coroutine<(), (), (), DefaultStack>) {
        match coroutine.done() {
            true => self.spare_stacks.push(coroutine.into_stack()),
            false => std::mem::forget(coroutine),
        }
    }
}

fn with<T>(work: impl FnOnce(&mut Scheduler) -> T) -> T {
    work(&mut machine().scheduler.borrow_mut())
}

pub(crate) fn drive(main: impl FnOnce() + 'static) -> Option<String> {
    spawn_in(new_process("world".into()), || {
        main();
        with(|it| it.ending = Some(None));
    });
    for _ in 0..SWITCHES_MAX {
        if let Some(ending) = with(|it| it.ending.take()) {
            return ending;
        }
        let Some(((at, _), event)) = with(|it| it.events.pop_first()) else {
            return Some("every thread waits for another".into());
        };
        with(|it| it.now = it.now.max(at));
        match event {
            Event::Resume(thread) => resume(thread),
            Event::Wake(waker) => waker.wake(),
        }
    }
    Some("something spins without end".into())
}

fn resume(id: usize) {
    let runnable = with(|it| {
        let paused_until = it.processes[it.threads[id].process.0].paused_until;
        if it.now < paused_until {
            it.queue(paused_until, Event::Resume(id));
            return None;
        }
        it.current = id;
        it.thread().coroutine.take()
    });
    let Some(mut coroutine) = runnable else { return };
    let result = coroutine.resume(());
    with(|it| match result {
        CoroutineResult::Yield(()) if it.processes[it.threads[id].process.0].alive => {
            it.thread().coroutine = Some(coroutine);
        }
        _ => it.retire(coroutine),
    });
}

fn suspend() {
    // SAFETY: the yielder lies on the stack of the running thread.
    unsafe { &*with(|it| it.thread().yielder) }.suspend(());
}

struct Unparker(usize);

impl Wake for Unparker {
    fn wake(self: Arc<Self>) {
        with(|it| {
            let thread = &mut it.threads[self.0];
            thread.woken = true;
            if std::mem::take(&mut thread.parked) {
                let delay =
                    if thread.process == Pid::WORLD { Duration::ZERO } else { random::duration(WAKING_MAX) };
                it.queue(it.now + delay, Event::Resume(self.0));
            }
        });
    }
}

pub fn new_process(name: String) -> Pid {
    with(|it| {
        let name = format!("{name}[{}]", it.processes.len());
        it.processes.push(Process { name, alive: true, paused_until: Duration::ZERO, output: String::new() });
        Pid(it.processes.len() - 1)
    })
}

pub fn spawn_in(process: Pid, work: impl FnOnce() + 'static) {
    if !is_alive(process) {
        return;
    }
    let stack = with(|it| it.spare_stacks.pop());
    let stack = stack.unwrap_or_else(|| DefaultStack::new(STACK_BYTES).expect("there is memory"));
    let coroutine = Some(Coroutine::with_stack(stack, |yielder: &Yielder<(), ()>, ()| {
        with(|it| it.thread().yielder = yielder);
        work();
    }));
    let waker = with(|it| {
        let (waker, yielder) = (Waker::from(Arc::new(Unparker(it.threads.len()))), std::ptr::null());
        let thread = Thread { process, coroutine, yielder, waker: waker.clone(), parked: true, woken: false };
        it.threads.push(thread);
        waker
    });
    waker.wake();
}

pub fn spawn(work: impl FnOnce() + 'static) {
    spawn_in(this_process(), work);
}

pub fn this_process() -> Pid {
    with(|it| it.thread().process)
}

pub fn is_alive(process: Pid) -> bool {
    with(|it| it.processes[process.0].alive)
}

/// Ends the process where it stands, and closes what it had open.
pub fn kill(process: Pid) {
    with(|it| {
        it.processes[process.0].alive = false;
        let own = it.threads.iter_mut().filter(|thread| thread.process == process);
        let stopped: Vec<_> = own.filter_map(|thread| thread.coroutine.take()).collect();
        stopped.into_iter().for_each(|coroutine| it.retire(coroutine));
    });
    files::close_all(process);
    network::close_all(process);
}

pub fn exit() -> ! {
    trace!("exits");
    kill(this_process());
    suspend();
    unreachable!("the process has ended")
}

pub fn pause(process: Pid, duration: Duration) {
    with(|it| it.processes[process.0].paused_until = it.now + duration);
}

/// Ends the run.
pub fn fail(finding: String) -> ! {
    trace!("FAILED: {finding}");
    with(|it| it.ending = Some(Some(finding)));
    suspend();
    unreachable!("the run has ended")
}

/// All that the process has printed.
pub fn output(process: Pid) -> String {
    with(|it| it.processes[process.0].output.clone())
}

pub(crate) fn print(text: &str) {
    trace!("prints {}", text.trim_end());
    with(|it| it.processes[it.threads[it.current].process.0].output += text);
    network::changed().raise();
}

pub(crate) fn whoami() -> String {
    with(|it| format!("{}.{}", it.processes[it.threads[it.current].process.0].name, it.current))
}

/// The time since the run began.
pub fn now() -> Duration {
    with(|it| it.now)
}

pub fn unix_time() -> Duration {
    let start = (UNIX_START.as_millis() as u64).saturating_add_signed(with(|it| it.wall_clock_skew_ms));
    Duration::from_millis(start) + now()
}

pub fn move_wall_clock(ms: i64) {
    with(|it| it.wall_clock_skew_ms += ms);
}

/// Lets the time pass, in which other threads may run.
pub fn spend(duration: Duration) {
    let must_switch = with(|it| {
        let until = it.now + duration;
        let is_next = it.events.first_key_value().is_none_or(|((at, _), _)| until < *at);
        match is_next {
            true => it.now = until,
            false => it.queue(until, Event::Resume(it.current)),
        }
        !is_next
    });
    if must_switch {
        suspend();
    }
}

/// A point at which a real thread could lose its processor.
pub fn preempt() {
    if random::one_in(16) {
        spend(random::duration(Duration::from_millis(1)));
    }
}

pub(crate) fn thread_waker() -> Waker {
    with(|it| it.thread().waker.clone())
}

/// Waits until the thread's waker has been used since the last call.
pub(crate) fn park() {
    if !with(|it| it.thread().woken) {
        with(|it| it.thread().parked = true);
        suspend();
    }
    with(|it| it.thread().woken = false);
}

pub(crate) fn wake_at(at: Duration, waker: Waker) {
    with(|it| it.queue(at, Event::Wake(waker)));
}
