//! Shoal's client logic, free of I/O.
//!
//! A [`Client`] is told what happened and then polled for effects, as `wit/runtime.wit` describes. Work
//! that needs the writer is ordinary `async` code, which runs only inside [`Client::poll`].

pub mod api;

mod claims;
mod client;
mod commands;
mod delegation;
mod failure;
mod feed;
mod files;
mod history;
mod hosting;
mod mail;
mod mcp;
mod panel;
mod paths;
mod quote;
mod runtime;
mod sessions;
mod settings;
mod shell;
mod steps;
mod tools;

pub use client::Client;
pub use steps::PROMPT_SECTION;
