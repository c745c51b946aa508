//! `shoal doctor`: the checks of dsh and the installation, then the writer's own.

mod dsh;
mod profiles;
mod sandbox;

use std::env::consts::EXE_SUFFIX;
use std::process::Command;

use serde_json::json;
use shoal_wire::doctor::{Finding, Level};
use wasmtime::error::Context;
use wasmtime::{Result, ensure, format_err};

use super::bundle::{self, Bundle};
use super::places::Places;
use super::{disk, print, service};
use crate::driver::{Driver, program};
use dsh::Dsh;

const INSTALL_AGAIN: &str = "unpack Shoal's archive again, and run: package/bin/shoal install";

pub fn run(places: &Places, json: bool) -> Result<()> {
    let bundle = Bundle::own();
    let dsh = Dsh::find();
    let mut findings = vec![installation(&bundle)];
    let bundle = bundle.ok();
    std::thread::scope(|scope| {
        let host = scope.spawn(|| dsh::check(dsh.as_ref(), bundle.as_ref()));
        let profiles = profiles::check_all(places, dsh.as_ref(), bundle.as_ref());
        findings.extend(host.join().expect("a check does not panic"));
        findings.extend(profiles);
    });
    findings.push(sandbox::check());
    findings.push(service_definition(places));
    findings.extend(
        writers_own()
            .unwrap_or_else(|error| vec![Finding::failure("writer", format!("{error:#}"), INSTALL_AGAIN)]),
    );

    let failures = findings.iter().filter(|finding| finding.level == Level::Failure).count();
    let report = if json {
        vec![format!("{:#}", json!({ "ok": failures == 0, "checks": findings }))]
    } else {
        table(&findings)
    };
    let printed = print(&report);
    ensure!(failures == 0, "{failures} of {} checks failed", findings.len());
    printed
}

/// What is wrong with profiles that Shoal was just installed in, as lines of a report.
pub fn problems_in(places: &Places, bundle: &Bundle, names: &[String]) -> Vec<String> {
    let mut findings = profiles::check(places, Dsh::find().as_ref(), Some(bundle), names);
    findings.retain(|finding| finding.level != Level::Ok);
    table(&findings)
}

fn table(findings: &[Finding]) -> Vec<String> {
    let width = findings.iter().map(|finding| finding.subject.chars().count()).max().unwrap_or(0);
    let plain = |text: &str| text.replace(char::is_control, " ");
    let lines = |Finding { subject, level, detail, fix }: &Finding| {
        let level = match level {
            Level::Ok => "ok",
            Level::Warning => "warn",
            Level::Failure => "FAIL",
        };
        let fix = fix.as_deref().map(|fix| format!("{:4}  {:width$}  Fix: {}", "", "", plain(fix)));
        [format!("{level:4}  {subject:width$}  {}", plain(detail))].into_iter().chain(fix)
    };
    findings.iter().flat_map(lines).collect()
}

fn installation(bundle: &Result<Bundle>) -> Finding {
    let describe = || -> Result<String> {
        let version = &bundle.as_ref().map_err(|error| format_err!("{error:#}"))?.version;
        // That the component's file is there does not show that it fits this program and this processor.
        Driver::new()?;
        Ok(format!("{version}, at {}", program()?.display()))
    };
    match describe() {
        Ok(detail) => Finding::ok("shoal", detail),
        Err(error) => Finding::failure("shoal", format!("{error:#}"), INSTALL_AGAIN),
    }
}

fn service_definition(places: &Places) -> Finding {
    let Some(file) = service::installed(places) else {
        return Finding::ok("service", "none; the first client starts the writer");
    };
    let fix = "run `shoal service install` to renew it, or `shoal service remove`";
    if bundle::version_in(&places.bundle()).is_none() {
        Finding::failure("service", format!("{} runs a writer that is not there", file.display()), fix)
    } else if service::is_current(places).unwrap_or(false) {
        Finding::ok("service", file.display().to_string())
    } else {
        let detail = format!("{} was edited, or is for another state directory", file.display());
        Finding::warning("service", detail, fix)
    }
}

fn writers_own() -> Result<Vec<Finding>> {
    let writer = program()?.with_file_name(format!("shoal-writer{EXE_SUFFIX}"));
    let output = Command::new(&writer).arg("check").output().with_context(|| disk::cannot("run", &writer))?;
    serde_json::from_slice(&output.stdout).ok().with_context(|| {
        format!(
            "{} ended with {}: {}",
            writer.display(),
            output.status,
            String::from_utf8_lossy(&output.stderr).trim()
        )
    })
}
