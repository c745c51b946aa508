//! `shoal mcp`: serves the component's tools through rmcp.

mod http;
mod server;
mod shared;

use std::path::{Path, PathBuf};

use clap::Args;
use rmcp::ServiceExt;
use serde::de::DeserializeOwned;
use shoal_wire::delegation::client::ConnectionFile;
use wasmtime::Result;
use wasmtime::error::Context;

use crate::driver::Driver;
use server::{Caller, Server};

#[derive(Args)]
pub struct Options {
    /// Delegate tasks to dsh, as the client whose file this is (see `shoal client add`)
    #[arg(long, value_name = "FILE")]
    connection: PathBuf,
    /// Serve Streamable HTTP at 127.0.0.1:PORT/mcp instead of stdio (see `shoal client remote`)
    #[arg(long, value_name = "PORT", requires = "connection")]
    http: Option<u16>,
}

pub fn serve(options: Options) -> Result<()> {
    let file: ConnectionFile = read_secret(&options.connection)?;
    let driver = Driver::with_state_dir(file.state_dir.clone().into())?;
    let server = Server::new(driver, Caller::Delegator { token: file.token.clone() })?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let served = runtime.block_on(async {
        match options.http {
            Some(port) => http::serve(server, options.connection, file, port).await,
            None => Ok(server.serve(rmcp::transport::stdio()).await?.waiting().await.map(drop)?),
        }
    });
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
