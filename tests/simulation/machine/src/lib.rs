//! A deterministic computer. Its threads are coroutines on one real thread, ordered by a virtual clock, and
//! every delay and fault comes from one seeded generator.
//!
//! Code that runs on it reaches the disk, the clock and randomness through libc, whose functions [`interposed`]
//! replaces. Threads, locks and sockets come through the crates in `../stand-ins`.
#![cfg(target_os = "linux")]

pub mod calls;
pub mod disk;
pub mod files;
mod interposed;
pub mod network;
mod pages;
pub mod random;
mod scheduler;
pub mod trace;
mod waiting;

use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::ptr;

pub use scheduler::*;
pub use waiting::{Signal, Sleep, block_on, sleep, wait_until, within};

/// An `errno`.
pub type Result<T> = std::result::Result<T, i32>;

struct Machine {
    scheduler: RefCell<Scheduler>,
    random: RefCell<fastrand::Rng>,
    disk: RefCell<disk::Disk>,
    files: RefCell<files::Table>,
    calls: calls::State,
    network: network::Network,
    record: RefCell<trace::Record>,
}

thread_local! {
    static MACHINE: Cell<Option<&'static Machine>> = const { Cell::new(None) };
}

fn machine() -> &'static Machine {
    MACHINE.get().expect("this runs on the simulated machine")
}

pub struct Ending {
    pub failure: Option<String>,
    pub record: trace::Record,
    pub disk: disk::Disk,
    pub elapsed: std::time::Duration,
    /// Differs if any choice of the run did.
    pub fingerprint: u64,
}

/// Runs `main` as the first thread until it returns or something calls [`fail`]. Nothing is freed, and
/// libraries keep statics, so a run repeats exactly only in a process of its own.
pub fn run(seed: u64, disk: disk::Disk, traced: bool, main: impl FnOnce() + Send + 'static) -> Ending {
    let simulate = move || {
        let machine = &*Box::leak(Box::new(Machine {
            scheduler: RefCell::default(),
            random: fastrand::Rng::with_seed(seed).into(),
            disk: disk.into(),
            files: RefCell::default(),
            calls: calls::State::default(),
            network: network::Network::default(),
            record: trace::Record::new(traced).into(),
        }));
        MACHINE.set(Some(machine));
        let failure = scheduler::drive(main);
        let (elapsed, fingerprint) = (now(), random::below(u64::MAX) ^ now().as_nanos() as u64);
        MACHINE.set(None);
        Ending { failure, record: machine.record.take(), disk: machine.disk.take(), elapsed, fingerprint }
    };
    // A new thread draws new keys for its hash maps, which then come from the seed.
    on_new_thread(simulate)
}

/// Not `std::thread`, whose own lock another thread may have held when this process was forked.
fn on_new_thread<W: FnOnce() -> Ending + Send>(work: W) -> Ending {
    extern "C" fn start<W: FnOnce() -> Ending>(work: *mut c_void) -> *mut c_void {
        // SAFETY: it is the box made below.
        let work = unsafe { Box::from_raw(work.cast::<W>()) };
        Box::into_raw(Box::new(work())).cast()
    }
    let (mut thread, mut ending, work) = (0, ptr::null_mut(), Box::into_raw(Box::new(work)));
    // SAFETY: the thread takes one box and gives back another.
    unsafe {
        assert_eq!(libc::pthread_create(&mut thread, ptr::null(), start::<W>, work.cast()), 0);
        assert_eq!(libc::pthread_join(thread, &mut ending), 0);
        *Box::from_raw(ending.cast())
    }
}
