//! The `shoal` command: reads its arguments, runs the component, and prints what that says.

mod component;
mod connection;
mod driver;

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use anyhow::{Result, anyhow};
use clap::{Args, Parser, Subcommand};

use component::api::commands::{Invocation, Style};
use driver::Driver;

/// Lets many coding agents work in one checkout.
///
/// Commands act on the project of the current directory. SHOAL_HOME names the state directory.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Show whether protection is on, and who is working here
    Status(Listing),
    /// Have the writer finish its work and exit; the next change starts it again
    Stop,
}

#[derive(Args, Default)]
struct Listing {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Listing {
    fn invocation(&self) -> Result<Invocation> {
        let directory = std::env::current_dir()?.into_os_string().into_string();
        let colour = io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none();
        Ok(Invocation {
            directory: directory.map_err(|path| anyhow!("the current directory, {path:?}, is not UTF-8"))?,
            style: match (self.json, colour) {
                (true, _) => Style::Json,
                (false, true) => Style::Colour,
                (false, false) => Style::Plain,
            },
        })
    }
}

fn run(command: Command) -> Result<()> {
    let mut driver = Driver::new()?;
    let (commands, store) = (driver.api.shoal_client_commands(), &mut driver.store);
    let ticket = match command {
        Command::Status(listing) => commands.call_status(store, &listing.invocation()?)?,
        Command::Stop => commands.call_stop(store)?,
    };
    Ok(io::stdout().write_all(driver.text(ticket)?.as_bytes())?)
}

fn main() -> ExitCode {
    match run(Arguments::parse().command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) => {
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("shoal: {error:#}");
            ExitCode::FAILURE
        }
    }
}
