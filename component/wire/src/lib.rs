//! The protocol between Shoal's clients and its writer.
//!
//! A connection carries [frames](frame). A client sends [`Call`]s, each answered once and in any order;
//! the writer may also send a [`Push`] at any time. One module holds the calls of one subject.

pub mod claims;
pub mod delegation;
pub mod doctor;
pub mod failpoints;
pub mod feed;
pub mod files;
pub mod frame;
pub mod grants;
pub mod handshake;
pub mod history;
pub mod limits;
pub mod mail;
pub mod peers;
pub mod play;
pub mod recovery;
pub mod sessions;

mod code;
mod content;
mod envelope;

pub use code::{Code, Refusal};
pub use content::{Hash, Splice, common_prefix, common_suffix};
pub use envelope::{Call, ClientHeader, Push, WriterHeader};
