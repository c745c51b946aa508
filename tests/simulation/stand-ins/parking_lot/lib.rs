//! Locks that wait on the simulated machine. Taking one is a point at which another thread may get ahead.
#![cfg(target_os = "linux")]

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::Duration;

use parking_lot::lock_api;
use shoal_simulation_machine::{Pid, Signal, block_on, is_alive, preempt, this_process, within};

pub type Mutex<T> = lock_api::Mutex<RawMutex, T>;
pub type MutexGuard<'a, T> = lock_api::MutexGuard<'a, RawMutex, T>;

const NOBODY: usize = usize::MAX;

pub struct RawMutex {
    /// A process. A static lock outlives one that is killed, and is then free.
    holder: AtomicUsize,
    released: Signal,
}

// SAFETY: it has one live holder at a time, and all of them run on one real thread.
unsafe impl lock_api::RawMutex for RawMutex {
    const INIT: Self = Self { holder: AtomicUsize::new(NOBODY), released: Signal::new() };
    type Guard = ();

    fn lock(&self) {
        preempt();
        if self.try_lock().is_none() {
            block_on(self.released.until(|| self.try_lock()));
        }
    }

    fn try_lock(&self) -> Option<()> {
        (!self.is_locked()).then(|| self.holder.store(this_process().0, Relaxed))
    }

    fn is_locked(&self) -> bool {
        let holder = self.holder.load(Relaxed);
        holder != NOBODY && is_alive(Pid(holder))
    }

    unsafe fn unlock(&self, (): ()) {
        self.holder.store(NOBODY, Relaxed);
        self.released.raise();
    }
}

#[derive(Default)]
pub struct Condvar {
    notices: AtomicU64,
    notified: Signal,
}

impl Condvar {
    pub const fn new() -> Self {
        Self { notices: AtomicU64::new(0), notified: Signal::new() }
    }

    /// Wakes all, as a condition variable may.
    pub fn notify_one(&self) -> bool {
        self.notify_all();
        true
    }

    pub fn notify_all(&self) {
        self.notices.fetch_add(1, Relaxed);
        self.notified.raise();
    }

    fn next_notice(&self) -> impl Future<Output = ()> {
        let seen = self.notices.load(Relaxed);
        self.notified.until(move || (self.notices.load(Relaxed) != seen).then_some(()))
    }

    pub fn wait_for<T>(&self, guard: &mut MutexGuard<T>, limit: Duration) {
        MutexGuard::unlocked(guard, || block_on(within(limit, self.next_notice())));
    }

    pub fn wait_while<T>(&self, guard: &mut MutexGuard<T>, mut condition: impl FnMut(&mut T) -> bool) {
        while condition(guard) {
            MutexGuard::unlocked(guard, || block_on(self.next_notice()));
        }
    }
}
