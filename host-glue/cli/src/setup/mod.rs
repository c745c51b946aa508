//! Putting Shoal on a machine, checking it there, and taking it off again.

mod bundle;
mod disk;
mod doctor;
mod install;
mod lock;
mod manifest;
mod os;
mod places;
mod profile;
mod replace;
mod service;
mod uninstall;

use std::io::{self, Write};

use clap::{CommandFactory, Subcommand};
use wasmtime::Result;

use crate::arguments::{Arguments, Listing};
use places::Places;

#[derive(Subcommand)]
#[command(defer = true)]
pub enum SetupCommand {
    /// Install or upgrade Shoal in dsh's profiles, and put this command on the PATH
    Install {
        /// Only this profile; may be repeated [default: headless, sdk, web and all that exist]
        #[arg(long = "profile", value_name = "NAME", value_parser = profile::parse_name)]
        profiles: Vec<String>,
    },
    /// Remove Shoal, keeping its history and mail
    Uninstall {
        /// Only take it out of this profile; may be repeated
        #[arg(long = "profile", value_name = "NAME", value_parser = profile::parse_name)]
        profiles: Vec<String>,
    },
    /// Have the system start the writer at login; Shoal works the same without
    #[command(subcommand)]
    Service(service::Action),
    /// Check dsh, its profiles, the writer, the database and this directory, and say how to fix what is wrong
    Doctor(Listing),
    /// Print a script that completes this command in a shell
    Completions { shell: clap_complete::Shell },
}

pub fn run(command: SetupCommand) -> Result<()> {
    match command {
        SetupCommand::Install { profiles } => print(&install::run(&Places::find()?, &profiles)?),
        SetupCommand::Uninstall { profiles } => print(&uninstall::run(&Places::find()?, &profiles)?),
        SetupCommand::Service(action) => print(&service::run(&Places::find()?, action)?),
        SetupCommand::Doctor(Listing { json }) => doctor::run(&Places::find()?, json),
        SetupCommand::Completions { shell } => {
            // The generator panics if it cannot write.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "shoal", &mut script);
            Ok(io::stdout().write_all(&script)?)
        }
    }
}

/// Reports are printed after the work, so that a reader who goes away cannot cut it short.
fn print(lines: &[String]) -> Result<()> {
    Ok(lines.iter().try_for_each(|line| writeln!(io::stdout(), "{line}"))?)
}
