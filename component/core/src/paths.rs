//! Paths, as far as their text tells.

use std::path::{Component, Path, PathBuf};

/// Resolves `..` too, as if no directory were a link.
pub fn join(directory: &Path, path: &str) -> PathBuf {
    let mut joined = PathBuf::new();
    for component in directory.join(path).components() {
        match component {
            Component::ParentDir => drop(joined.pop()),
            other => joined.push(other),
        }
    }
    joined
}
