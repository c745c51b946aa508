//! Named steps at which tests pause, kill or fail the writer. Without the feature they compile to nothing.

#[cfg(feature = "failpoints")]
pub use armed::*;
#[cfg(not(feature = "failpoints"))]
pub use inert::*;

/// Marks a step that cannot fail.
#[inline(always)]
pub fn pass(step: &str) {
    let _ = at(step);
}

#[cfg(not(feature = "failpoints"))]
mod inert {
    use std::io;
    use std::time::Duration;

    pub fn register(_: &mut crate::router::Router) {}

    pub fn arm_from_environment() {}

    pub fn version() -> String {
        crate::VERSION.into()
    }

    #[inline(always)]
    pub fn at(_step: &str) -> io::Result<()> {
        Ok(())
    }

    #[inline(always)]
    pub fn notice(_step: &str) {}

    #[inline(always)]
    pub fn skips(_step: &str) -> bool {
        false
    }

    #[inline(always)]
    pub fn duration(_step: &str, usual: Duration) -> Duration {
        usual
    }

    pub fn clock_skew() -> (Duration, i64) {
        (Duration::ZERO, 0)
    }

    pub async fn clock_moved() {
        std::future::pending().await
    }
}

#[cfg(feature = "failpoints")]
mod armed {
    use std::collections::BTreeMap;
    use std::io;
    use std::time::Duration;

    use parking_lot::{Condvar, Mutex};
    use shoal_wire::failpoints::{
        Action, AdvanceClock, Arm, AwaitPause, Disarm, ENVIRONMENT_KEY, VERSION_KEY,
    };
    use tokio::sync::Notify;

    use crate::router::{Request, Router};

    /// Each armed step's action, and whether something is paused there.
    static STEPS: Mutex<BTreeMap<String, (Action, bool)>> = Mutex::new(BTreeMap::new());
    static STEPS_CHANGED: Condvar = Condvar::new();
    static SKEW: Mutex<(Duration, i64)> = Mutex::new((Duration::ZERO, 0));
    static SKEW_CHANGED: Notify = Notify::const_new();

    pub fn register(router: &mut Router) {
        router.on(crate::store::effort::take);
        router.on(|request: Request<Arm>| async {
            arm(request.body);
            Ok(())
        });
        router.on(|request: Request<Disarm>| async move {
            STEPS.lock().remove(&request.body.step);
            STEPS_CHANGED.notify_all();
            Ok(())
        });
        router.on(|Request { writer, body, .. }: Request<AwaitPause>| {
            writer.offload(move || {
                STEPS_CHANGED.wait_while(&mut STEPS.lock(), |steps| !is_paused(steps, &body.step));
                Ok(())
            })
        });
        router.on(|Request { writer, body, .. }: Request<AdvanceClock>| async move {
            let (monotonic, wall) = clock_skew();
            *SKEW.lock() = (monotonic + Duration::from_millis(body.monotonic_ms), wall + body.wall_ms);
            SKEW_CHANGED.notify_waiters();
            writer.files.turns.wake_waiters();
            Ok(())
        });
    }

    pub fn arm_from_environment() {
        let Ok(list) = std::env::var(ENVIRONMENT_KEY) else { return };
        serde_json::from_str::<Vec<Arm>>(&list).expect("a list of failpoints").into_iter().for_each(arm);
    }

    pub fn version() -> String {
        std::env::var(VERSION_KEY).unwrap_or_else(|_| crate::VERSION.into())
    }

    fn arm(Arm { step, action }: Arm) {
        STEPS.lock().insert(step, (action, false));
    }

    fn is_paused(steps: &BTreeMap<String, (Action, bool)>, step: &str) -> bool {
        steps.get(step).is_some_and(|(_, paused)| *paused)
    }

    pub fn at(step: &str) -> io::Result<()> {
        let mut steps = STEPS.lock();
        match steps.get_mut(step) {
            Some((Action::Kill, _)) => crate::os::kill_self(),
            Some((Action::Fail(errno), _)) => return Err(io::Error::from_raw_os_error(*errno)),
            Some((Action::Pause, paused @ false)) => {
                *paused = true;
                STEPS_CHANGED.notify_all();
                STEPS_CHANGED.wait_while(&mut steps, |steps| is_paused(steps, step));
            }
            _ => {}
        }
        Ok(())
    }

    /// A step that reports itself as paused but goes on, because it is about to wait anyway.
    pub fn notice(step: &str) {
        if let Some((Action::Pause, paused)) = STEPS.lock().get_mut(step) {
            *paused = true;
            STEPS_CHANGED.notify_all();
        }
    }

    pub fn skips(step: &str) -> bool {
        matches!(STEPS.lock().get(step), Some((Action::Skip, _)))
    }

    pub fn duration(step: &str, usual: Duration) -> Duration {
        match STEPS.lock().get(step) {
            Some((Action::Last(ms), _)) => Duration::from_millis(*ms),
            _ => usual,
        }
    }

    /// How far the monotonic clock, and the wall clock in milliseconds, have been moved.
    pub fn clock_skew() -> (Duration, i64) {
        *SKEW.lock()
    }

    pub async fn clock_moved() {
        SKEW_CHANGED.notified().await
    }
}
