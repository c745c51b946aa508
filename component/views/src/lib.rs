//! What each reader knows of a file, and how its changes merge with those of others.
//!
//! [`Views`] records what was shown and [plans](Views::plan) each change against it. `docs/merging.md` gives
//! the rules. Nothing here does I/O or reads a clock, and work is bounded by counting steps.

mod align;
mod belief;
mod delete;
mod diff;
mod edit;
mod endings;
mod history;
mod index;
mod knowledge;
mod ledger;
mod lines;
mod matches;
mod merge;
mod patch;
mod plan;
mod quote;
mod ranges;
mod reading;
mod regions;
mod rejection;
mod rewrite;
mod store;
mod text;
mod trail;
mod view;
mod write;

pub use history::{Reapplied, changed_lines, reapply, survives};
pub use patch::patch;
pub use plan::{Change, Context, Plan};
pub use rejection::Rejection;
pub use store::Views;
pub use text::{NotText, Text, utf8};

/// No work goes through more lines than this one by one, since it would hold up the host. A text with more is *long*.
const LINES_MAX: usize = 1_000_000;

// The standard hasher would ask the host for randomness.
type Map<K, V> = std::collections::HashMap<K, V, foldhash::fast::FixedState>;
type Set<T> = std::collections::HashSet<T, foldhash::fast::FixedState>;

/// A range of bytes, or of lines counted from 0.
type Span = std::ops::Range<usize>;
