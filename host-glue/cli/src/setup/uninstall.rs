//! `shoal uninstall`. A profile stops listing Shoal before its files go, so dsh boots at every step.

use std::fs;
use std::path::PathBuf;

use wasmtime::{Result, ensure, format_err};

use super::bundle::{MANIFEST, PACKAGE, PROGRAMS};
use super::lock::Lock;
use super::places::Places;
use super::profile::{self, Profile};
use super::{disk, os, replace, service};
use crate::driver::Driver;

pub fn run(places: &Places, named: &[String]) -> Result<Vec<String>> {
    let refused = |error| format_err!("{error:#}\nNothing was changed.");
    let lock = Lock::take(&places.bundle()).map_err(refused)?;
    let held = hold_profiles(places, named).map_err(refused)?;
    // Loaded now, because this program may be among the files that go.
    let driver = Driver::new();

    let mut report = Vec::new();
    let mut copies = Vec::new();
    let unfinished =
        |error| format_err!("{error:#}\nCorrect that, and run `shoal uninstall` again to finish.");
    let service =
        if named.is_empty() { service::remove_if_installed(places).map_err(unfinished)? } else { None };
    for (mut profile, _lock) in held {
        if take_out(places, &mut profile).map_err(unfinished)? {
            report.push(format!("Removed Shoal from {}", profile.directory.display()));
        }
        copies.push(profile.package());
    }
    if report.is_empty() {
        let profiles = if named.is_empty() { "any profile".to_owned() } else { named.join(" or ") };
        report.push(format!("Shoal was not in {profiles} in {}", places.profiles().display()));
    }
    report.extend(service);
    if named.is_empty() {
        remove_the_rest(places, driver, &mut report).map_err(unfinished)?;
        copies.push(places.bundle());
    }
    drop(lock);
    report.extend(copies.into_iter().filter_map(sweep));
    report.push("Restart any dsh that is running. Its sessions resume without Shoal.".to_owned());
    if named.is_empty() && places.state_dir.exists() {
        report.push(format!("File history, mail and settings are kept in {}", places.state_dir.display()));
        report.push(format!(
            "To erase them for good, run: {} {}",
            os::REMOVE_TREE,
            os::quote(&places.state_dir)
        ));
    }
    Ok(report)
}

fn hold_profiles(places: &Places, named: &[String]) -> Result<Vec<(Profile, Lock)>> {
    let profiles = places.profiles();
    let mut names = profile::names_in(&profiles)?;
    for name in named {
        ensure!(names.contains(name), "there is no profile {name} in {}", profiles.display());
    }
    names.retain(|name| named.is_empty() || named.contains(name));
    let hold = |name: &String| {
        let lock = Lock::take(&profiles.join(name).join(MANIFEST))?;
        Ok((Profile::open(&profiles, name)?, lock))
    };
    names.iter().map(hold).collect()
}

/// Returns whether Shoal was there.
fn take_out(places: &Places, profile: &mut Profile) -> Result<bool> {
    profile.manifest.remove_bundle(PACKAGE);
    profile.manifest.remove_dependency(PACKAGE);
    let was_listed = profile.exists() && profile.is_edited();
    if was_listed {
        profile.save()?;
    }
    if is_package_in_use(places, profile)? {
        return Ok(was_listed);
    }
    let had_files = profile.package().symlink_metadata().is_ok();
    remove_launchers(profile)?;
    replace::remove(&profile.package())?;
    Ok(was_listed || had_files)
}

/// Whether a profile that shares this one's packages, through a link, still lists Shoal.
fn is_package_in_use(places: &Places, profile: &Profile) -> Result<bool> {
    let Ok(modules) = profile.modules().canonicalize() else { return Ok(false) };
    let uses_it = |other: Profile| {
        other.manifest.lists(PACKAGE) && other.modules().canonicalize().is_ok_and(|real| real == modules)
    };
    let profiles = places.profiles();
    Ok(profile::names_in(&profiles)?.iter().any(|name| Profile::open(&profiles, name).is_ok_and(uses_it)))
}

/// pnpm makes these for a package's programs: links, or scripts that name the package.
fn remove_launchers(profile: &Profile) -> Result<()> {
    let directory = profile.modules().join(".bin");
    for name in disk::names_in(&directory)? {
        let path = directory.join(&name);
        let is_named_so = PROGRAMS.iter().any(|program| name.file_stem() == Some(program.as_ref()));
        let leads_to =
            || fs::read_link(&path).map(|to| to.display().to_string()).or_else(|_| fs::read_to_string(&path));
        if is_named_so && leads_to().is_ok_and(|text| text.contains(PACKAGE)) {
            disk::remove(&path)?;
        }
    }
    Ok(())
}

/// The writer is stopped once no running host has a copy left to start it from.
fn remove_the_rest(places: &Places, driver: Result<Driver>, report: &mut Vec<String>) -> Result<()> {
    if service::stop_writer(places, driver)? {
        report.push("Stopped the writer".to_owned());
    }
    os::take_off_path(places)?;
    if places.bundle().exists() {
        report.push(format!("Removed the `shoal` command and {}", places.data.display()));
    }
    replace::remove(&places.bundle())
}

/// Clears what is left around a removed copy. Gives a line for the report if something stays.
fn sweep(copy: PathBuf) -> Option<String> {
    let leftovers = replace::leftovers(&copy);
    let is_in_use = disk::remove(&leftovers).is_err();
    // It fails, as it should, if anything else is there.
    let _ = fs::remove_dir(disk::parent(&copy));
    is_in_use.then(|| format!("Programs in {} are still running; delete it later", leftovers.display()))
}
