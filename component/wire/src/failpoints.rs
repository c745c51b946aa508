//! Calls that only a writer built with the `failpoints` feature serves. Tests use them.

use serde::{Deserialize, Serialize};

use crate::call;

/// Holds a JSON list of [`Arm`]s for `shoal-writer serve` to start with.
pub const ENVIRONMENT_KEY: &str = "SHOAL_FAILPOINTS";

/// Holds a version for `shoal-writer serve` to give as its own.
pub const VERSION_KEY: &str = "SHOAL_FAILPOINT_VERSION";

/// Makes the writer act at a named step.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Arm {
    pub step: String,
    pub action: Action,
}
call!(Arm, "failpoint.arm", ());

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// The first to reach the step waits there for [`Disarm`].
    Pause,
    /// The writer sends itself SIGKILL.
    Kill,
    /// The step fails with this OS error until [`Disarm`].
    Fail(i32),
    /// A flush, a check, the atomic exchange or the keeping of history is left out until [`Disarm`].
    Skip,
    /// A wait lasts this many milliseconds instead.
    Last(u64),
}

/// Answers once something is paused at the step.
#[derive(Debug, Serialize, Deserialize)]
pub struct AwaitPause {
    pub step: String,
}
call!(AwaitPause, "failpoint.await_pause", ());

#[derive(Debug, Serialize, Deserialize)]
pub struct Disarm {
    pub step: String,
}
call!(Disarm, "failpoint.disarm", ());

/// Moves the writer's clocks.
#[derive(Debug, Serialize, Deserialize)]
pub struct AdvanceClock {
    pub monotonic_ms: u64,
    pub wall_ms: i64,
}
call!(AdvanceClock, "failpoint.advance_clock", ());

/// Gives what the store has done since this was last asked.
#[derive(Debug, Serialize, Deserialize)]
pub struct TakeEffort {}
call!(TakeEffort, "failpoint.take_effort", Effort);

/// In steps of SQLite's machine.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Effort {
    pub steps: u64,
    pub longest_job: u64,
}
