//! A rig for tests against the real writer process.
//!
//! A [`World`] is a scratch state directory and project with a writer that it stops on drop. A [`Client`] is one
//! admitted connection, and an [`Agent`] a client with a session attached.

mod agent;
mod client;
pub mod past;
pub mod system;
mod world;

pub use agent::Agent;
pub use client::{Client, Sent};
pub use system::{text, writer_binary};
pub use world::{World, git};

use shoal_wire::{Code, Refusal};

/// Asserts that a call was refused with `code`, and returns the refusal.
#[track_caller]
pub fn refused<T: std::fmt::Debug>(result: Result<T, Refusal>, code: Code) -> Refusal {
    let refusal = result.expect_err("the call should be refused");
    assert_eq!(refusal.code, code, "{refusal}");
    refusal
}
