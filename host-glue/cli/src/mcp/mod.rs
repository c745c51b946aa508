//! `shoal mcp`: serves the component's tools through rmcp.

mod http;
mod peer;
mod server;
mod shared;
mod stdio;

use std::path::{Path, PathBuf};

use clap::{ArgGroup, Args};
use serde::de::DeserializeOwned;
use shoal_wire::delegation::client::ConnectionFile;
use wasmtime::Result;
use wasmtime::error::Context;

use crate::driver::Driver;
use peer::Peer;
use server::{Caller, Server};

#[derive(Args)]
#[command(group = ArgGroup::new("role").required(true))]
pub struct Options {
    /// Delegate tasks to dsh, as the client whose file this is (see `shoal client add`)
    #[arg(long, value_name = "FILE", group = "role")]
    connection: Option<PathBuf>,
    /// Serve Streamable HTTP at 127.0.0.1:PORT/mcp instead of stdio (see `shoal client remote`)
    #[arg(long, value_name = "PORT", conflicts_with = "peer")]
    http: Option<u16>,
    /// Work in this checkout as one more session, with mail, claims and merging edits
    #[arg(long, group = "role")]
    peer: bool,
    /// The peer's name; under the same name it is the same session again
    #[arg(long, conflicts_with = "connection")]
    name: Option<String>,
}

pub fn serve(Options { connection, http, name, .. }: Options) -> Result<()> {
    let Some(path) = connection else {
        let mut driver = Driver::new()?;
        let peer = Peer::join(&mut driver, name.as_deref())?;
        return block_on(Server::new(driver, Caller::Peer(peer))?.serve_stdio());
    };
    let file: ConnectionFile = read_secret(&path)?;
    let driver = Driver::with_state_dir(file.state_dir.clone().into())?;
    let server = Server::new(driver, Caller::Delegator { token: file.token.clone() })?;
    match http {
        Some(port) => block_on(http::serve(server, path, file, port)),
        None => block_on(server.serve_stdio()),
    }
}

fn block_on(serving: impl Future<Output = Result<()>>) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let served = runtime.block_on(serving);
    // A read of standard input cannot be interrupted.
    runtime.shutdown_background();
    served
}

/// No error quotes the file's content.
fn read_secret<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    serde_json::from_slice(&bytes)
        .ok()
        .with_context(|| format!("{} is not a file that `shoal client` made", path.display()))
}
