//! `shoal install`: all that can be refused or can run out of space comes before the first change.

use std::collections::BTreeSet;

use wasmtime::error::Context;
use wasmtime::{Result, bail, ensure, format_err};

use super::bundle::{self, Bundle, PACKAGE};
use super::lock::Lock;
use super::places::Places;
use super::profile::{self, BASE, DESKTOP, Profile, USUAL};
use super::replace::Staged;
use super::{doctor, os, service};

/// A profile that is ready to be changed. Its fields drop in this order, so the lock goes last.
struct Prepared {
    profile: Profile,
    /// `None` if it shares its packages with an earlier profile, through a link.
    files: Option<Staged>,
    _lock: Lock,
}

pub fn run(places: &Places, named: &[String]) -> Result<Vec<String>> {
    let refused = |error| format_err!("{error:#}\nNothing was changed.");
    let bundle = own_bundle().map_err(refused)?;
    let (chosen, passed_over) = choose(places, named).map_err(refused)?;

    let lock = Lock::take(&places.bundle()).map_err(refused)?;
    let programs = Staged::new(&bundle, &places.bundle()).map_err(refused)?;
    let prepared = prepare(places, &bundle, &chosen).map_err(refused)?;

    let mut report = vec![format!("Shoal {}, in {}:", bundle.version, places.profiles().display())];
    let width = chosen.iter().chain(&passed_over).map(|name| name.chars().count()).max().unwrap_or(0);
    let unfinished = |error| format_err!("{error:#}\nCorrect that, and run `shoal install` again to finish.");
    programs.commit().map_err(unfinished)?;
    for Prepared { profile, files, _lock } in prepared {
        report.push(format!("  {:width$}  {}", profile.name, outcome(&profile, files.as_ref(), &bundle)));
        files.map_or(Ok(()), Staged::commit).and_then(|()| profile.save()).map_err(unfinished)?;
    }
    report.extend(
        passed_over.iter().map(|name| format!("  {name:width$}  left alone: it does not use {BASE}")),
    );

    let command = places.program("shoal");
    report.push(os::put_on_path(places).unwrap_or_else(|error| {
        format!("`shoal` was not put on the PATH: {error:#}. Run it as {}", os::quote(&command))
    }));
    report.extend(service::restart_if_installed(places));
    drop(lock);
    report.extend(doctor::problems_in(places, &bundle, &chosen));
    report.push("Restart any dsh that is running. `shoal doctor` checks the installation.".to_owned());
    Ok(report)
}

pub fn own_bundle() -> Result<Bundle> {
    let remedy = "unpack Shoal's archive again, and run package/bin/shoal from there";
    Bundle::own().map_err(|error| format_err!("{error:#}; {remedy}"))
}

/// The profiles to install in, and those that exist but cannot have Shoal.
fn choose(places: &Places, named: &[String]) -> Result<(Vec<String>, Vec<String>)> {
    let mut names = BTreeSet::from_iter(named.iter().cloned());
    if named.is_empty() {
        names.extend(profile::names_in(&places.profiles())?.into_iter().chain(USUAL.map(String::from)));
    }
    let (mut chosen, mut passed_over) = (Vec::new(), Vec::new());
    for name in names {
        let profile = Profile::open(&places.profiles(), &name).map_err(|error| {
            format_err!("{error:#}; correct that, or choose other profiles with --profile")
        })?;
        if named.is_empty() && !profile.exists() && !USUAL.contains(&name.as_str()) {
            continue;
        }
        if named.is_empty() && !profile.can_load_shoal() {
            passed_over.push(name);
            continue;
        }
        ensure!(profile.can_load_shoal(), "profile {name} does not use {BASE}, which Shoal builds on");
        ensure!(
            profile.exists() || name != DESKTOP,
            "profile {name} does not exist yet; open DeepSeek Harness Desktop once, and quit it"
        );
        if let Some(rival) = profile.predecessors().into_iter().find(|found| found.stops_dsh) {
            bail!("profile {name}: {}; first {}", rival.problem, rival.fix);
        }
        chosen.push(name);
    }
    Ok((chosen, passed_over))
}

fn prepare(places: &Places, bundle: &Bundle, names: &[String]) -> Result<Vec<Prepared>> {
    let mut covered = BTreeSet::new();
    let prepare = |name: &String| {
        let lock = Lock::take(&places.profiles().join(name).join(bundle::MANIFEST))?;
        let mut profile = Profile::open(&places.profiles(), name)?;
        profile.list_shoal();
        // After a `dsh plugin add`, pnpm would go back to that archive at its next run, or fail if it is gone.
        if profile.manifest.source_of(PACKAGE).is_some() {
            let own = places.bundle();
            let own = own.to_str().with_context(|| format!("{} is not UTF-8", own.display()))?;
            profile.manifest.change_source(PACKAGE, &format!("file:{own}"));
        }
        let is_first = covered.insert(shoal_local::real_path(&profile.modules())?);
        let files = is_first.then(|| Staged::new(bundle, &profile.package())).transpose()?;
        Ok(Prepared { profile, files, _lock: lock })
    };
    names.iter().map(prepare).collect()
}

fn outcome(profile: &Profile, files: Option<&Staged>, bundle: &Bundle) -> String {
    let done = match bundle::version_in(&profile.package()) {
        _ if !profile.exists() && profile.manifest.bundles() == [BASE, PACKAGE] => {
            "installed in a new profile, which has no app yet".to_owned()
        }
        Some(earlier) if earlier != bundle.version => format!("installed in place of {earlier}"),
        Some(_) if !files.is_some_and(Staged::changes_anything) && !profile.is_edited() => {
            "already installed".to_owned()
        }
        _ => "installed".to_owned(),
    };
    if profile.name == DESKTOP {
        return format!("{done}, as for web (Shoal's tests do not run the desktop application)");
    }
    done
}
