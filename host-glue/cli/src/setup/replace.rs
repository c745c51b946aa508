//! Replacing or removing an installed copy of the bundle while programs run from it.
//!
//! dsh passes over a package that has no manifest. So the manifest goes first and comes back last, and
//! whenever it is there the files are all of one version. Files are replaced by rename and never written
//! into. Swapping the whole directory would be simpler, but Windows cannot while anything in it is open.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use wasmtime::Result;
use wasmtime::error::Context;

use super::bundle::{self, Bundle, MANIFEST};
use super::disk::{self, Scaffold};
use super::os;

/// The files that differ, written beside the package. Dropping it leaves all as it was.
pub struct Staged {
    target: PathBuf,
    changed: Vec<PathBuf>,
    stale: Vec<PathBuf>,
    _scaffold: Scaffold,
}

fn staging(target: &Path) -> PathBuf {
    disk::beside(target, "new")
}

/// Where files wait that Windows cannot delete yet.
pub fn leftovers(target: &Path) -> PathBuf {
    disk::beside(target, "old")
}

impl Staged {
    /// The caller holds the lock that covers `target`.
    pub fn new(bundle: &Bundle, target: &Path) -> Result<Self> {
        // A link, as pnpm makes to a checkout, is replaced. What it leads to is someone else's.
        let present = if target.is_symlink() { Vec::new() } else { disk::files_below(target)? };
        let (kept, stale): (Vec<_>, _) =
            present.into_iter().partition(|file| bundle.files.contains_key(file));
        let is_current = |file: &PathBuf| {
            let path = target.join(file);
            kept.contains(file)
                && fs::read(&path).is_ok_and(|content| content == bundle.files[file])
                && (!bundle::is_program(file) || os::may_run(&path))
        };
        let mut changed = Vec::from_iter(bundle.files.keys().filter(|file| !is_current(file)).cloned());
        if !changed.is_empty() {
            changed.retain(|file| file != Path::new(MANIFEST));
            changed.push(MANIFEST.into());
        }
        let staged = Self { target: target.to_owned(), changed, stale, _scaffold: Scaffold::above(target)? };
        disk::remove(&staging(target))?;
        for file in &staged.changed {
            disk::create(&staging(target).join(file), &bundle.files[file], bundle::is_program(file))?;
        }
        Ok(staged)
    }

    pub fn changes_anything(&self) -> bool {
        !self.changed.is_empty()
    }

    pub fn commit(self) -> Result<()> {
        let target = &self.target;
        if self.changes_anything() {
            withdraw(target)?;
        }
        self.stale.iter().try_for_each(|file| set_aside(target, file))?;
        if let Some((manifest, others)) = self.changed.split_last() {
            self.put(others)?;
            self.put(std::slice::from_ref(manifest))?;
        }
        // What is still running goes with a later installation.
        let _ = disk::remove(&leftovers(target));
        Ok(())
    }

    /// Moves files into place, durably.
    fn put(&self, files: &[PathBuf]) -> Result<()> {
        let mut directories = BTreeSet::from([disk::parent(&self.target).to_owned(), self.target.clone()]);
        for file in files {
            let path = self.target.join(file);
            disk::make_directory(disk::parent(&path))?;
            if cfg!(windows) {
                set_aside(&self.target, file)?;
            }
            let moved = fs::rename(staging(&self.target).join(file), &path);
            moved.with_context(|| disk::cannot("replace", &path))?;
            directories.insert(disk::parent(&path).to_owned());
        }
        directories
            .iter()
            .try_for_each(|path| os::sync_directory(path).with_context(|| disk::cannot("flush", path)))
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        let _ = disk::remove(&staging(&self.target));
    }
}

/// Hides the package from dsh.
fn withdraw(target: &Path) -> Result<()> {
    if target.is_symlink() {
        return disk::remove(target);
    }
    disk::remove(&target.join(MANIFEST))?;
    disk::if_found(os::sync_directory(target)).map(drop).with_context(|| disk::cannot("flush", target))
}

/// Frees a file's name. Windows lets a running program be renamed, but neither replaced nor deleted.
fn set_aside(target: &Path, file: &Path) -> Result<()> {
    let path = target.join(file);
    if !cfg!(windows) {
        return disk::remove(&path);
    }
    disk::make_directory(&leftovers(target))?;
    let moved = fs::rename(&path, leftovers(target).join(format!("{:016x}", fastrand::u64(..))));
    disk::if_found(moved).map(drop).with_context(|| disk::cannot("move", &path))
}

/// Removes a copy, and whatever an interrupted run left of one. [`leftovers`] are the caller's to remove.
pub fn remove(target: &Path) -> Result<()> {
    withdraw(target)?;
    disk::files_below(target)?.iter().try_for_each(|file| set_aside(target, file))?;
    disk::remove(target)?;
    disk::remove(&staging(target))
}
