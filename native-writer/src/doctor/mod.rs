//! `shoal-writer check`: the part of `shoal doctor` that needs the database or the system's own calls.

mod database;
mod filesystem;

use std::io::{self, Write};
use std::process::ExitCode;

use shoal_wire::doctor::{Finding, Level};

use crate::config::Config;
use crate::incumbent::{Incumbent, patiently};
use crate::state_dir::StateDir;
use crate::{VERSION, os, start};

pub use database::register;

pub fn run() -> ExitCode {
    os::close_inherited_descriptors();
    os::clear_umask();
    let opened =
        shoal_local::state_dir().map_err(|error| error.to_string()).and_then(|path| StateDir::open(&path));
    let mut findings = match opened {
        Ok(state) => examine(&state),
        Err(cause) => {
            vec![failure("state directory", &cause, "set SHOAL_HOME to a directory that you can make")]
        }
    };
    findings.push(filesystem::of_checkout());
    let printed =
        writeln!(io::stdout(), "{}", serde_json::to_string(&findings).expect("wire types serialize"));
    if printed.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// The writer's causes end with their remedy, if they know one.
fn failure(subject: &str, cause: &str, otherwise: &str) -> Finding {
    let (detail, fix) = cause.rsplit_once("; ").unwrap_or((cause, otherwise));
    Finding::failure(subject, detail, fix.trim_start_matches("nothing was changed. "))
}

fn examine(state: &StateDir) -> Vec<Finding> {
    let settings = match Config::load(state.path()) {
        Ok(_) if state.path().join("config.toml").exists() => Finding::ok("settings", "config.toml is valid"),
        Ok(_) => Finding::ok("settings", "the defaults"),
        Err(cause) => failure("settings", &cause, "correct config.toml"),
    };
    let mut findings = vec![filesystem::of_state(state.path()), settings];
    let log = state.log_path().display().to_string();
    match meet_writer(state) {
        Ok(mut writer) => {
            findings.push(database::ask(&mut writer));
            let (version, pid) = (&writer.welcome.version, writer.welcome.pid);
            let role = if writer.welcome.on_demand { "started on demand" } else { "as a service" };
            let detail = format!("{version}, pid {pid}, {role}; its log is {log}");
            findings.push(if version == VERSION {
                Finding::ok("writer", detail)
            } else {
                Finding::warning(
                    "writer",
                    detail,
                    format!("this command is {VERSION}: install {version} again"),
                )
            });
        }
        Err(cause) => {
            findings.push(database::open(state));
            let mut writer = failure("writer", &cause, &format!("see {log}"));
            let is_the_cause =
                |found: &&Finding| found.level == Level::Failure && found.detail == writer.detail;
            if let Some(Finding { subject, .. }) = findings.iter().find(is_the_cause) {
                let detail = format!("it cannot start, because of the {subject}; its log is {log}");
                writer = Finding::failure("writer", detail, format!("put the {subject} right, as above"));
            }
            findings.push(writer);
        }
    }
    findings
}

/// Starts one if none listens, as any client would.
fn meet_writer(state: &StateDir) -> Result<Incumbent, String> {
    start::outcome().failure.map_or(Ok(()), Err)?;
    let state_dir = state.path().to_owned();
    patiently(move || Incumbent::meet(&state_dir).ok()).flatten().ok_or_else(|| {
        let remedy = "run this outside any sandbox, with the newest Shoal that you have used";
        format!("the writer that is running does not admit this command; {remedy}")
    })
}
