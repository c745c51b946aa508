//! Delegation as a client and the person see it. The host's part is in [`crate::hosting`].

mod answers;
mod arguments;
mod results;
mod schemas;
mod tools;

pub use results::describe_session;
pub use schemas::listing;
