//! `shoal service`: the writer under the system's own service manager.
//!
//! A service is restarted only when it fails. After `shoal stop`, clients start a writer as they do without one.

mod launchd;
mod systemd;
mod windows;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use clap::{Subcommand, ValueEnum};
use wasmtime::error::Context;
use wasmtime::{Result, ensure, format_err};

use super::lock::Lock;
use super::places::Places;
use super::replace::Staged;
use super::{bundle, disk, install};
use crate::connection::start_writer;
use crate::driver::Driver;

#[derive(Subcommand)]
pub enum Action {
    /// Start the writer now and at each login, for the current state directory
    Install,
    /// Stop the service and remove it
    Remove,
    /// Print the service's definition
    Show {
        /// [default: this system's]
        manager: Option<Kind>,
    },
    /// What the Windows task runs
    #[command(hide = true)]
    Run { state_dir: String },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Kind {
    Systemd,
    Launchd,
    Windows,
}

const NATIVE: Kind = if cfg!(windows) {
    Kind::Windows
} else if cfg!(target_os = "macos") {
    Kind::Launchd
} else {
    Kind::Systemd
};

impl Kind {
    fn manager(self) -> &'static dyn Manager {
        match self {
            Self::Systemd => &systemd::Systemd,
            Self::Launchd => &launchd::Launchd,
            Self::Windows => &windows::TaskScheduler,
        }
    }
}

trait Manager {
    /// The service is installed for as long as this file is there.
    fn file(&self, places: &Places) -> PathBuf;

    fn definition(&self, places: &Places) -> Result<String>;

    fn encode(&self, definition: &str) -> Vec<u8> {
        definition.into()
    }

    /// Makes the manager read the file, and starts the service afresh.
    fn start(&self, places: &Places) -> Result<()>;

    /// Stops the service and makes the manager forget it. It is no error if that is so already.
    fn forget(&self, places: &Places) -> Result<()>;
}

pub fn run(places: &Places, action: Action) -> Result<Vec<String>> {
    let line = match action {
        Action::Install => install(places)?,
        Action::Remove => {
            remove_if_installed(places)?.unwrap_or_else(|| "No service is installed".to_owned())
        }
        Action::Show { manager } => {
            manager.unwrap_or(NATIVE).manager().definition(places)?.trim_end().to_owned()
        }
        Action::Run { state_dir } => return windows::serve(places, &state_dir).map(|()| Vec::new()),
    };
    Ok(vec![line])
}

fn install(places: &Places) -> Result<String> {
    let manager = NATIVE.manager();
    let (file, definition) = (manager.file(places), manager.definition(places)?);
    let _lock = Lock::take(&places.bundle())?;
    // Shoal may have come by `dsh plugin add` alone.
    if bundle::version_in(&places.bundle()).is_none() {
        Staged::new(&install::own_bundle()?, &places.bundle())?.commit()?;
    }
    // The manager would report success, and then fail out of sight.
    let started = start_writer(disk::parent(&places.program("shoal-writer")), &places.state_dir)?;
    ensure!(started.failure.is_none(), "the writer cannot start: {}", started.failure.unwrap_or_default());
    let is_new = !file.exists();
    let _scaffold = disk::Scaffold::above(&file)?;
    disk::save(&file, &manager.encode(&definition))?;
    if let Err(error) = manager.start(places) {
        if is_new {
            remove_if_installed(places)?;
        }
        return Err(format_err!("{error:#}\nShoal needs no service: its first client starts the writer."));
    }
    Ok(format!("The writer for {} now starts at login, from {}", places.state_dir.display(), file.display()))
}

pub fn remove_if_installed(places: &Places) -> Result<Option<String>> {
    let Some(file) = installed(places) else { return Ok(None) };
    NATIVE.manager().forget(places)?;
    disk::remove(&file)?;
    Ok(Some(format!("Removed the service, {}", file.display())))
}

/// The definition stays as it is, with the state directory that it was made for.
pub fn restart_if_installed(places: &Places) -> Option<String> {
    installed(places)?;
    Some(match NATIVE.manager().start(places) {
        Ok(()) => "Restarted the service".to_owned(),
        Err(error) => format!("The service keeps its old writer until your next login: {error:#}"),
    })
}

pub fn installed(places: &Places) -> Option<PathBuf> {
    Some(NATIVE.manager().file(places)).filter(|file| file.exists())
}

/// Whether `shoal service install` would write the same definition now.
pub fn is_current(places: &Places) -> Result<bool> {
    let manager = NATIVE.manager();
    Ok(disk::read(&manager.file(places))? == manager.encode(&manager.definition(places)?))
}

/// Does what `shoal stop` does. Returns whether a writer was running.
pub fn stop_writer(places: &Places, driver: Result<Driver>) -> Result<bool> {
    if shoal_local::connect(&places.state_dir).is_err() {
        return Ok(false);
    }
    let mut driver = driver?;
    let ticket = driver.api.shoal_client_commands().call_stop(&mut driver.store)?;
    driver.text(ticket).map(|_| true)
}

/// Runs one of the manager's commands.
fn ask(command: &mut Command) -> Result<()> {
    let name = command.get_program().display().to_string();
    let output = command.stdin(Stdio::null()).output().with_context(|| format!("cannot run {name}"))?;
    ensure!(output.status.success(), "{name}: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(())
}

/// A path as text that a definition can hold.
fn text(path: &Path) -> Result<&str> {
    let text = path.to_str().filter(|text| !text.contains(char::is_control));
    text.with_context(|| format!("a service cannot use {path:?}, which is not plain UTF-8 text"))
}

fn xml_text(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
