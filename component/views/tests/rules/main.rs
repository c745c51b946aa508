//! Each rule of `docs/merging.md`, through the crate's public interface.

mod bytes;
mod checkout;
mod edits;
mod histories;
mod history;
mod limits;
mod liveness;
mod results;
mod writes;
