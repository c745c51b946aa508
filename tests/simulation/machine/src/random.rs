//! The run's one source of chance.

use std::ops::RangeInclusive;
use std::time::Duration;

use crate::machine;

pub fn below(bound: u64) -> u64 {
    machine().random.borrow_mut().u64(..bound)
}

pub fn among(range: RangeInclusive<usize>) -> usize {
    machine().random.borrow_mut().usize(range)
}

pub fn one_in(count: u64) -> bool {
    below(count) == 0
}

pub fn pick<T: Clone>(choices: &[T]) -> T {
    choices[among(0..=choices.len() - 1)].clone()
}

/// Up to `longest`, with each order of magnitude from a microsecond on as likely as any other.
pub fn duration(longest: Duration) -> Duration {
    let longest = longest.as_nanos() as u64;
    let bound = longest >> below(u64::from((longest >> 10).max(1).ilog2()) + 1);
    Duration::from_nanos(bound - below(bound / 2 + 1))
}

pub fn fill(bytes: &mut [u8]) {
    machine().random.borrow_mut().fill(bytes);
}
