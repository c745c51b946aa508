//! Linux and macOS: the command is a link in `~/.local/bin`.

use std::fs::{self, File, Metadata, OpenOptions};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown, symlink};
use std::path::{Path, PathBuf};

use wasmtime::error::Context;
use wasmtime::{Result, ensure};

use crate::setup::bundle::{self, PACKAGE};
use crate::setup::disk;
use crate::setup::places::Places;

pub const REMOVE_TREE: &str = "rm -r";

/// A path as one word for the person's shell.
pub fn quote(path: &Path) -> String {
    let text = path.display().to_string();
    let is_plain = text.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c));
    if is_plain { text } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

pub fn allow_running(options: &mut OpenOptions, is_program: bool) -> &mut OpenOptions {
    options.mode(if is_program { 0o755 } else { 0o644 })
}

pub fn may_run(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| found.mode() & 0o100 != 0)
}

pub fn inherit_access(file: &File, old: &Metadata) -> io::Result<()> {
    // Only root can give a file away, and only root has to.
    let _ = fchown(file, Some(old.uid()), Some(old.gid()));
    file.set_permissions(old.permissions())
}

pub fn sync_directory(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

fn link(places: &Places) -> PathBuf {
    places.home.join(".local/bin/shoal")
}

/// Also a link that the person made to the copy in a profile.
fn is_ours(link: &Path) -> bool {
    fs::read_link(link).is_ok_and(|to| to.ends_with(Path::new(PACKAGE).join(bundle::program("shoal"))))
}

/// Gives what the person should know.
pub fn put_on_path(places: &Places) -> Result<String> {
    let (link, command) = (link(places), places.program("shoal"));
    let directory = disk::parent(&link);
    if fs::read_link(&link).ok().as_ref() != Some(&command) {
        ensure!(is_ours(&link) || link.symlink_metadata().is_err(), "{} is another program", link.display());
        disk::remove(&link)?;
        disk::make_directory(directory)?;
        symlink(&command, &link).with_context(|| disk::cannot("create", &link))?;
    }
    let shown = link.display();
    Ok(match which::which("shoal") {
        Ok(found) if found.canonicalize().ok() == command.canonicalize().ok() => {
            format!("The command is {shown}")
        }
        Ok(found) => format!("The command is {shown}, but your PATH leads to {} first", found.display()),
        Err(_) => format!(
            "The command is {shown}, which is not on your PATH. Add this line to your shell's start-up file:\n  {}",
            extend_path(directory)
        ),
    })
}

fn extend_path(directory: &Path) -> String {
    if std::env::var_os("SHELL").is_some_and(|shell| Path::new(&shell).ends_with("fish")) {
        return format!("fish_add_path {}", quote(directory));
    }
    format!("export PATH={}:\"$PATH\"", quote(directory))
}

pub fn take_off_path(places: &Places) -> Result<()> {
    if is_ours(&link(places)) { disk::remove(&link(places)) } else { Ok(()) }
}

/// Only a Windows task gives its program a window.
pub fn hide_window(_: &mut std::process::Command) {}
