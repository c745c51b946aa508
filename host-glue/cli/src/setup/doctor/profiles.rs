//! Whether each of dsh's profiles has Shoal, whole and switched on.

use std::path::Path;

use shoal_wire::doctor::{Finding, Level};

use super::dsh::{Dsh, UPDATE};
use crate::setup::bundle::{Bundle, PACKAGE};
use crate::setup::os;
use crate::setup::places::Places;
use crate::setup::profile::{self, BASE, DESKTOP, PATCH, Profile};

/// A finding without its subject.
type Problem = (Level, String, String);

pub fn check_all(places: &Places, dsh: Option<&Dsh>, own: Option<&Bundle>) -> Vec<Finding> {
    let profiles = places.profiles();
    let names = match profile::names_in(&profiles) {
        Ok(names) => names,
        Err(error) => {
            return vec![Finding::failure(
                "profiles",
                format!("{error:#}"),
                "make it readable, or correct DSH_HOME",
            )];
        }
    };
    let mut findings = check(places, dsh, own, &names);
    let has_shoal =
        |name: &String| Profile::open(&profiles, name).is_ok_and(|found| found.manifest.lists(PACKAGE));
    if !names.iter().any(has_shoal) {
        let detail = format!("no profile in {} has Shoal", profiles.display());
        let fix = "run `shoal install`, with DSH_HOME set as it is for dsh";
        // Peers over MCP need no dsh.
        let uses_dsh = dsh.is_some() || !names.is_empty();
        let level = if uses_dsh { Level::Failure } else { Level::Warning };
        findings.push(Finding { level, ..Finding::failure("profiles", detail, fix) });
    }
    findings
}

/// `own` is the bundle that each profile should have.
pub fn check(places: &Places, dsh: Option<&Dsh>, own: Option<&Bundle>, names: &[String]) -> Vec<Finding> {
    std::thread::scope(|scope| {
        let running =
            Vec::from_iter(names.iter().map(|name| scope.spawn(move || check_one(places, dsh, own, name))));
        running.into_iter().flat_map(|check| check.join().expect("a check does not panic")).collect()
    })
}

fn check_one(places: &Places, dsh: Option<&Dsh>, own: Option<&Bundle>, name: &str) -> Vec<Finding> {
    let subject = &format!("profile {name}");
    let profile = match Profile::open(&places.profiles(), name) {
        Ok(profile) => profile,
        Err(error) => return vec![Finding::failure(subject, format!("{error:#}"), "correct that file")],
    };
    if !profile.can_load_shoal() {
        return vec![Finding::ok(subject, format!("without Shoal, since it does not use {BASE}"))];
    }
    let state = installed_version(&profile, own).and_then(|version| match dsh.filter(|_| name != DESKTOP) {
        Some(dsh) => composition(places, dsh, &profile).map(|()| format!("{version}, enabled")),
        None if name == DESKTOP => {
            Ok(format!("{version}, enabled; not run, as only the desktop application can"))
        }
        None => Ok(format!("{version}, enabled")),
    });
    let mut findings = vec![match state {
        Ok(detail) => Finding::ok(subject, detail),
        Err((level, detail, fix)) => Finding { level, ..Finding::failure(subject, detail, fix) },
    }];
    for found in profile.predecessors() {
        let level =
            if found.stops_dsh && profile.manifest.lists(PACKAGE) { Level::Failure } else { Level::Warning };
        findings.push(Finding { level, ..Finding::failure(subject, found.problem, found.fix) });
    }
    findings
}

fn installed_version(profile: &Profile, own: Option<&Bundle>) -> Result<String, Problem> {
    let install = format!("run: shoal install --profile {}", os::quote(profile.name.as_ref()));
    let problem = |level, detail: String| Err((level, detail, install.clone()));
    if profile.manifest.has_bom {
        let detail = format!(
            "{} begins with a byte order mark, which dsh cannot read",
            profile.manifest_path().display()
        );
        return Err((Level::Failure, detail, "save it as UTF-8 without one".to_owned()));
    }
    if !profile.manifest.lists(PACKAGE) {
        let state = if profile.package().exists() { "installed but not enabled" } else { "not installed" };
        return problem(Level::Warning, format!("{state}, so its sessions write around Shoal"));
    }
    let installed = match Bundle::read(&profile.package()) {
        Ok(installed) => installed,
        Err(error) => return problem(Level::Failure, format!("enabled, but {error:#}")),
    };
    let version = &installed.version;
    if let Some(own) = own.filter(|own| own.version != *version) {
        return problem(Level::Warning, format!("{version}, enabled, while this command is {}", own.version));
    }
    if let Some(file) = own.and_then(|own| own.first_difference(&installed)) {
        let path = profile.package().join(file);
        return problem(Level::Failure, format!("{} is damaged, or from another build", path.display()));
    }
    let source = profile.manifest.source_of(PACKAGE).unwrap_or_default();
    if let Some(gone) =
        source.strip_prefix("file:").filter(|path| !profile.directory.join(Path::new(path)).exists())
    {
        return problem(
            Level::Warning,
            format!("{version}, enabled, but `dsh plugin` needs {gone}, which is gone"),
        );
    }
    Ok(installed.version)
}

/// What dsh makes of the profile with all its patches. This loads no plugin.
fn composition(places: &Places, dsh: &Dsh, profile: &Profile) -> Result<(), Problem> {
    let failure = |detail: String, fix: String| Err((Level::Failure, detail, fix));
    let name = &profile.name;
    let see = || format!("see: dsh --profile {} --dump-config", os::quote(name.as_ref()));
    let dump = match dsh.run(&places.dsh_home, &["--profile", name, "--dump-config"]) {
        Ok(dump) if dump.succeeded => dump,
        Ok(dump) => return failure(format!("dsh cannot load it: {}", dump.cause()), see()),
        Err(error) => return failure(format!("{error:#}"), see()),
    };
    if let Some(reason) = dump.skipped_because() {
        return failure(format!("dsh runs it without Shoal: {reason}"), UPDATE.to_owned());
    }
    let row = dump.output.lines().skip_while(|line| *line != "- id: shoal").skip(1);
    if row.take_while(|line| line.starts_with(' ')).any(|line| line == "  disabled: true") {
        let fix = format!(
            "take that out of the {PATCH} in {} or {}; to do without Shoal, run: shoal uninstall --profile {name}",
            profile.directory.display(),
            places.dsh_home.display(),
        );
        return failure("a patch disables the row `shoal`, so dsh will not start".to_owned(), fix);
    }
    Ok(())
}
