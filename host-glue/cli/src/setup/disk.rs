//! File operations whose errors name the path.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use wasmtime::Result;
use wasmtime::error::Context;

use super::os;

pub fn cannot(verb: &str, path: &Path) -> String {
    format!("cannot {verb} {}", path.display())
}

/// Turns "not found" into `None`.
pub fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).with_context(|| cannot("read", path))
}

/// The names in a directory, in order. A missing one has none.
pub fn names_in(directory: &Path) -> Result<Vec<PathBuf>> {
    let list = || -> io::Result<Vec<PathBuf>> {
        let entries = if_found(fs::read_dir(directory))?.into_iter().flatten();
        entries.map(|entry| Ok(entry?.file_name().into())).collect()
    };
    let mut names = list().with_context(|| cannot("read", directory))?;
    names.sort();
    Ok(names)
}

/// A package's own files, relative to it. It follows no link below `root`.
pub fn files_below(root: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for name in names_in(root)? {
        let path = root.join(&name);
        if path.is_symlink() || !path.is_dir() {
            files.push(name);
        } else if name != Path::new("node_modules") {
            files.extend(files_below(&path)?.into_iter().map(|file| name.join(file)));
        }
    }
    Ok(files)
}

pub fn make_directory(path: &Path) -> Result<()> {
    fs::create_dir_all(path).with_context(|| cannot("create", path))
}

/// Writes and flushes a file, under a name that must be free.
pub fn create(path: &Path, content: &[u8], is_program: bool) -> Result<()> {
    make_directory(parent(path))?;
    let write = || {
        let mut file =
            os::allow_running(&mut OpenOptions::new(), is_program).write(true).create_new(true).open(path)?;
        file.write_all(content)?;
        file.sync_all()
    };
    write().with_context(|| cannot("write", path))
}

/// Creates or replaces a file in one step. A link to it stays a link, and its permissions stay.
pub fn save(path: &Path, content: &[u8]) -> Result<()> {
    let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let draft = beside(&real, "new");
    make_directory(parent(&real))?;
    remove(&draft)?;
    let write = || {
        let mut file = File::create_new(&draft)?;
        if let Some(old) = if_found(real.metadata())? {
            os::inherit_access(&file, &old)?;
        }
        file.write_all(content)?;
        file.sync_all()?;
        fs::rename(&draft, &real)?;
        os::sync_directory(parent(&real))
    };
    write().inspect_err(|_| drop(fs::remove_file(&draft))).with_context(|| cannot("write", path))
}

/// Removes a file, a link or a whole directory, if it is there.
pub fn remove(path: &Path) -> Result<()> {
    let remove = |found: fs::Metadata| {
        // On Windows a link to a directory is removed as a directory is.
        if found.is_dir() || found.is_symlink() { fs::remove_dir_all(path) } else { fs::remove_file(path) }
    };
    if_found(path.symlink_metadata().and_then(remove)).map(drop).with_context(|| cannot("remove", path))
}

/// A hidden name next to `path`. It is always the same, so a later run clears what a killed one left.
pub fn beside(path: &Path, purpose: &str) -> PathBuf {
    path.with_file_name(format!(".{}.{purpose}", path.file_name().unwrap_or_default().display()))
}

pub fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// The directories that had to be made above a path. Those that are still empty on drop are removed.
pub struct Scaffold(Vec<PathBuf>);

impl Scaffold {
    pub fn above(path: &Path) -> Result<Self> {
        let missing = path.ancestors().skip(1).take_while(|above| !above.exists());
        let scaffold = Self(missing.map(Path::to_owned).collect());
        make_directory(parent(path))?;
        Ok(scaffold)
    }
}

impl Drop for Scaffold {
    fn drop(&mut self) {
        let _ = self.0.iter().try_for_each(fs::remove_dir);
    }
}
