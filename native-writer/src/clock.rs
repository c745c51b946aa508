//! Time. Lifetimes use the monotonic clock; the wall clock only dates records.

use std::time::{Instant, SystemTime, UNIX_EPOCH};

use crate::failpoints;

pub fn now() -> Instant {
    Instant::now() + failpoints::clock_skew().0
}

pub fn unix_ms() -> u64 {
    let since_epoch = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    (since_epoch.as_millis() as u64).saturating_add_signed(failpoints::clock_skew().1)
}

pub async fn sleep_until(deadline: Instant) {
    while let Some(left) = deadline.checked_duration_since(now()) {
        tokio::select! {
            () = tokio::time::sleep(left) => return,
            () = failpoints::clock_moved() => {}
        }
    }
}
