//! The `shell` interface: the layers around what can write without the writer.

mod git;
mod mounts;
mod review;
mod script;
mod strict;
mod watch;

pub use watch::Watch;
