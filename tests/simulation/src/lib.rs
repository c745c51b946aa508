//! Runs the real writer and several real component instances on a simulated machine, under faults that a seed
//! chooses, and checks what they do against a simple model. `docs/testing.md` describes it.
#![cfg(target_os = "linux")]

mod actions;
mod editor;
mod faults;
mod host;
mod model;
mod person;
mod plan;
mod runner;
pub mod scripts;
mod session;
mod world;
mod writers;

pub use plan::{Fault, Focus, Work};
pub use runner::{Report, Run};
pub use world::World;
