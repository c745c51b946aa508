//! dsh's lock on a file: `<file>.lock`, made exclusively and holding its owner's process id.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use wasmtime::error::Context;
use wasmtime::{Result, ensure};

use super::disk::{self, Scaffold};

const PATIENCE: Duration = Duration::from_secs(60);
const RETRY: Duration = Duration::from_millis(50);

/// A lock that stays empty this long was made by a process that died before it could sign it.
const SIGNING: Duration = Duration::from_secs(2);

pub struct Lock {
    path: PathBuf,
    _scaffold: Scaffold,
}

impl Lock {
    pub fn take(file: &Path) -> Result<Self> {
        let path = file.with_added_extension("lock");
        let began = Instant::now();
        let mut has_told = false;
        loop {
            let scaffold = Scaffold::above(&path)?;
            match File::create_new(&path) {
                Ok(mut made) => {
                    let lock = Self { path, _scaffold: scaffold };
                    let signed = made.write_all(format!("{}\n", std::process::id()).as_bytes());
                    return signed.with_context(|| disk::cannot("write", &lock.path)).map(|()| lock);
                }
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                Err(error) => return Err(error).context(disk::cannot("write in", disk::parent(&path))),
            }
            if disk::if_found(is_abandoned(&path)).with_context(|| disk::cannot("read", &path))? == Some(true)
            {
                disk::remove(&path)?;
                continue;
            }
            let shown = path.display();
            ensure!(
                began.elapsed() < PATIENCE,
                "another installation holds {shown}; let it finish, or remove that file if none is running"
            );
            if !std::mem::replace(&mut has_told, true) {
                eprintln!("Waiting for the installation that holds {shown}");
            }
            std::thread::sleep(RETRY);
        }
    }
}

fn is_abandoned(path: &Path) -> io::Result<bool> {
    let record = fs::read_to_string(path)?;
    let is_gone = match record.trim().parse() {
        Ok(owner) => owner == std::process::id() || !shoal_local::process_exists(owner),
        Err(_) => path.metadata()?.modified()?.elapsed().is_ok_and(|age| age > SIGNING),
    };
    // The owner may have ended in good order, and another taken the lock since.
    Ok(is_gone && fs::read_to_string(path)? == record)
}

impl Drop for Lock {
    fn drop(&mut self) {
        // If this fails, the next to come finds that the owner is gone.
        let _ = fs::remove_file(&self.path);
    }
}
