//! Runs each seed in a forked process, so that no static or leak of one run can reach another.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::io::{self, Read, Write};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::{Deserialize, Serialize};
use shoal_simulation_machine::disk::Disk;
use shoal_simulation_machine::{self as machine, Ending};
use shoal_wire::failpoints::{Action, Arm, ENVIRONMENT_KEY};

use crate::plan::Focus;
use crate::world;

/// Seconds of processor time. Only a loop that never yields to the scheduler takes as long.
const PROCESSOR_SECONDS_MAX: u64 = 120;

static IS_CHILD: AtomicBool = AtomicBool::new(false);

static USED_DISK: LazyLock<Disk> = LazyLock::new(|| {
    // A child cannot set it, since a failing test may hold the hook's lock at the fork.
    let usual = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| match IS_CHILD.load(Ordering::Relaxed) {
        true => machine::fail(panic.to_string()),
        false => usual(panic),
    }));
    // SAFETY: SQLite is not yet in use. Without statistics, its allocations take no lock.
    unsafe { rusqlite::ffi::sqlite3_config(rusqlite::ffi::SQLITE_CONFIG_MEMSTATUS, 0) };
    let Ending { failure, disk, .. } = machine::run(0, Disk::default(), false, world::use_once);
    assert_eq!(failure, None);
    disk
});

#[derive(Clone, Copy, Default)]
pub struct Run {
    pub seed: u64,
    pub traced: bool,
    pub focus: Focus,
    /// A failpoint that the writer skips.
    pub without: Option<&'static str>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Report {
    pub failure: Option<String>,
    pub counts: BTreeMap<String, u64>,
    pub trace: String,
    pub simulated_ms: u64,
    pub fingerprint: u64,
}

impl Run {
    pub fn seed(seed: u64) -> Self {
        Self { seed, ..Self::default() }
    }

    pub fn report(self) -> Report {
        let disk = &*USED_DISK;
        let (mut from_child, mut to_parent) = io::pipe().expect("there are descriptors");
        let mut output = io::stdout().lock();
        let _ = output.flush();
        // SAFETY: of the locks that the child takes, libc resets its own, and this thread holds the other.
        let child = unsafe { libc::fork() };
        drop(output);
        assert!(child >= 0, "cannot fork: {}", io::Error::last_os_error());
        if child == 0 {
            let _ = to_parent.write_all(&serde_json::to_vec(&self.simulate(disk)).expect("it is plain data"));
            // SAFETY: it runs nothing more of the parent's.
            unsafe { libc::_exit(0) }
        }
        drop(to_parent);
        let (mut report, mut status) = (Vec::new(), 0);
        from_child.read_to_end(&mut report).expect("a pipe can be read");
        // SAFETY: `status` outlives the call.
        unsafe { libc::waitpid(child, &mut status, 0) };
        serde_json::from_slice(&report).unwrap_or_else(|_| Report {
            failure: Some(format!("the run's process died with status {status}")),
            ..Report::default()
        })
    }

    fn simulate(self, disk: &Disk) -> Report {
        // Large files are slow to simulate, so some seeds keep the versions of small ones in the same way.
        let skipped = self.without.into_iter().chain((self.seed % 4 == 3).then_some("small_versions"));
        let arms: Vec<_> = skipped.map(|step| Arm { step: step.into(), action: Action::Skip }).collect();
        let failpoints = format!("{ENVIRONMENT_KEY}={}", serde_json::json!(arms));
        let limit = libc::rlimit { rlim_cur: PROCESSOR_SECONDS_MAX, rlim_max: PROCESSOR_SECONDS_MAX };
        // SAFETY: this process has one thread.
        unsafe {
            libc::setrlimit(libc::RLIMIT_CPU, &limit);
            libc::clearenv();
            libc::putenv(CString::new(failpoints).expect("JSON has no NUL").into_raw());
        }
        IS_CHILD.store(true, Ordering::Relaxed);
        let Ending { failure, record, elapsed, fingerprint, .. } =
            machine::run(self.seed, disk.clone(), self.traced, move || world::simulate(self.focus));
        let (trace, simulated_ms) = (record.trace.unwrap_or_default(), elapsed.as_millis() as u64);
        Report { failure, counts: record.counts, trace, simulated_ms, fingerprint }
    }
}
