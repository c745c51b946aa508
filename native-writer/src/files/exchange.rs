//! Swapping a staging file with its target: at once where the filesystem can, and otherwise, as on Windows, in
//! three moves. None of them can overwrite, so an outside save is never lost.

use std::io::{self, ErrorKind};

use crate::failpoints;
use crate::os::{Directory, FileId};

/// Where the target's file is between the first move and the last.
pub fn aside(staging: &str) -> String {
    format!("{staging}~")
}

/// It fails with `Unsupported` on a filesystem whose every rename can overwrite. After `NotFound` nothing has
/// moved. After other errors the files may need [`mend`].
pub fn exchange(directory: &Directory, staging: &str, name: &str) -> io::Result<()> {
    match directory.exchange(staging, name) {
        Err(error) if error.kind() == ErrorKind::Unsupported => in_steps(directory, staging, name),
        exchanged => exchanged,
    }
}

fn in_steps(directory: &Directory, staging: &str, name: &str) -> io::Result<()> {
    let aside = aside(staging);
    directory.move_to_free(name, directory, &aside)?;
    let step =
        |step, from, to| failpoints::at(step).and_then(|()| directory.move_to_free(from, directory, to));
    let moved = step("exchange.in", staging, name).and_then(|()| step("exchange.out", &aside, staging));
    moved.map_err(|error| {
        // The target must not stay missing. If this fails too, recovery tries again.
        let _ = directory.move_to_free(&aside, directory, name);
        io::Error::other(error)
    })
}

/// Takes back or finishes an exchange that was cut short. If another program made the target meanwhile, the file
/// that is aside stays there as evidence.
pub fn mend(directory: &Directory, staging: &str, name: &str, staged: FileId) -> io::Result<()> {
    let aside = aside(staging);
    let Some(moved) = directory.stat_entry(&aside)? else { return Ok(()) };
    let free = match directory.stat_entry(name)? {
        None => name,
        Some(target) if [target.id, moved.id].contains(&staged) => staging,
        // A free staging name may only mean that something removed the staged file.
        Some(_) => return Ok(()),
    };
    match directory.move_to_free(&aside, directory, free) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
        moved => moved,
    }
}
