//! Whether a directory's filesystem gives what the writer relies on.

use std::io::{self, ErrorKind, Write};
use std::path::Path;

use shoal_wire::doctor::Finding;
use shoal_wire::limits::FILE_BYTES_MAX;

use crate::os::{self, Access, Directory};

/// Room for the largest file, and for its history.
const FREE_BYTES_WANTED: u64 = 4 * FILE_BYTES_MAX as u64;

struct Abilities {
    exchanges: bool,
    is_remote: bool,
    free_bytes: u64,
}

pub fn size(bytes: u64) -> String {
    match bytes {
        ..0x10_0000 => format!("{} KiB", bytes >> 10),
        0x10_0000..0x4000_0000 => format!("{} MiB", bytes >> 20),
        _ => format!("{:.1} GiB", bytes as f64 / f64::from(1 << 30)),
    }
}

pub fn of_state(path: &Path) -> Finding {
    let (subject, shown) = ("state directory", path.display());
    let elsewhere = "set SHOAL_HOME to a directory on a local disk, for dsh and for `shoal`";
    match try_out(path) {
        Err(error) => cannot_write(subject, path, &error, elsewhere),
        Ok(Abilities { is_remote: true, .. }) => {
            let detail =
                format!("{shown} is on a network filesystem, where locks and the database are not safe");
            Finding::failure(subject, detail, elsewhere)
        }
        Ok(found) => with_room(subject, format!("{shown} is private and local"), found.free_bytes),
    }
}

/// The current directory stands for its checkout.
pub fn of_checkout() -> Finding {
    let subject = "filesystem";
    let in_project = "run `shoal doctor` in a project that your sessions change";
    let path = match std::env::current_dir().and_then(|path| os::real_path(&path)) {
        Ok(path) => path,
        Err(error) => {
            return Finding::warning(subject, format!("there is no current directory: {error}"), in_project);
        }
    };
    let shown = path.display();
    let elsewhere = "keep the checkout on a local disk with ext4, XFS, Btrfs, APFS or NTFS";
    match try_out(&path) {
        Err(error) if matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem) => {
            Finding::warning(subject, format!("not checked, since {shown} is not writable"), in_project)
        }
        Err(error) => cannot_write(subject, &path, &error, elsewhere),
        Ok(Abilities { is_remote: true, .. }) => {
            let detail =
                format!("{shown} is on a network filesystem; sessions on other machines write around Shoal");
            Finding::warning(subject, detail, elsewhere)
        }
        // Windows has no such rename on any filesystem.
        Ok(Abilities { exchanges: false, .. }) if !cfg!(windows) => {
            let risk = "in the instant of a write a file can be missing, or lose what another program saves";
            Finding::warning(subject, format!("{shown} has no exchange rename, so {risk}"), elsewhere)
        }
        Ok(found) => {
            let abilities = if found.exchanges { "syncs and has exchange rename" } else { "syncs" };
            with_room(subject, format!("{shown} is local, {abilities}"), found.free_bytes)
        }
    }
}

fn cannot_write(subject: &str, path: &Path, error: &io::Error, otherwise: &str) -> Finding {
    let is_full = matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded);
    let detail = format!("cannot write and sync a file in {}: {error}", path.display());
    Finding::failure(subject, detail, if is_full { "free some space there" } else { otherwise })
}

fn with_room(subject: &str, detail: String, free_bytes: u64) -> Finding {
    let detail = format!("{detail}; {} free", size(free_bytes));
    if free_bytes < FREE_BYTES_WANTED {
        return Finding::warning(subject, detail, "free some space there, or large changes will be refused");
    }
    Finding::ok(subject, detail)
}

/// Takes the steps of a write, on two files of its own.
fn try_out(path: &Path) -> io::Result<Abilities> {
    let directory = Directory::open(path)?;
    let names = [(); 2].map(|()| format!(".shoal-doctor-{:016x}.tmp", os::random()));
    let publish = || {
        for name in &names {
            let mut file = directory.create_file(name, Access::Private)?;
            file.write_all(name.as_bytes())?;
            file.sync_all()?;
        }
        let exchanges = match directory.exchange(&names[0], &names[1]) {
            Err(error) if error.kind() == ErrorKind::Unsupported => false,
            exchanged => exchanged.map(|()| true)?,
        };
        directory.sync().map(|()| exchanges)
    };
    let exchanges = publish();
    for name in &names {
        // It is not there if an earlier step failed.
        let _ = directory.remove(name);
    }
    Ok(Abilities {
        exchanges: exchanges?,
        is_remote: os::is_remote(path)?,
        free_bytes: fs4::available_space(path)?,
    })
}
