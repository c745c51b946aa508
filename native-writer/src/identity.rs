//! Which workspace and project a path belongs to. Git's files are read; Git is never run.

use std::borrow::Cow;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use shoal_wire::sessions::Workspace;
use shoal_wire::{Code, Hash};
use unicode_normalization::UnicodeNormalization;

use crate::os::{self, Directory};
use crate::refusal::{Result, at_path, refuse};

/// Git's pointer files hold one path or one reference.
const POINTER_BYTES_MAX: u64 = 8 << 10;

/// A working tree of Git's.
pub struct Checkout {
    pub root: PathBuf,
    /// Holds this working tree's `HEAD` and index.
    pub git_dir: PathBuf,
}

impl Checkout {
    /// The nearest one at or above a real path.
    pub fn holding(path: &Path) -> Option<Self> {
        path.ancestors().find_map(|root| {
            let marker = root.join(".git");
            let git_dir = if marker.metadata().ok()?.is_dir() {
                marker
            } else {
                root.join(read_pointer(&marker)?.strip_prefix("gitdir: ")?)
            };
            git_dir.join("HEAD").exists().then(|| Self { root: root.into(), git_dir })
        })
    }

    /// The directory that all worktrees of the repository share.
    pub fn common_dir(&self) -> PathBuf {
        let pointer = read_pointer(&self.git_dir.join("commondir"));
        let common = pointer.map_or_else(|| self.git_dir.clone(), |common| self.git_dir.join(common));
        os::real_path(&common).unwrap_or(common)
    }

    /// The branch's short name, or the commit if HEAD is detached.
    pub fn branch(&self) -> Option<String> {
        let head = read_pointer(&self.git_dir.join("HEAD"))?;
        Some(head.trim_start_matches("ref: ").trim_start_matches("refs/heads/").to_owned())
    }

    pub fn workspace(&self) -> Workspace {
        workspace(&self.root, &self.common_dir())
    }
}

fn read_pointer(path: &Path) -> Option<String> {
    // Opening a pipe of that name would wait for ever.
    path.is_file().then_some(())?;
    let mut text = String::new();
    std::fs::File::open(path).ok()?.take(POINTER_BYTES_MAX).read_to_string(&mut text).ok()?;
    Some(text.trim_end_matches(['\n', '\r']).to_owned())
}

fn workspace(root: &Path, project: &Path) -> Workspace {
    let name = |path: &Path| Hash::of(path.as_os_str().as_encoded_bytes()).to_string()[..16].to_owned();
    Workspace {
        project_id: format!("p-{}", name(project)),
        workspace_id: format!("w-{}", name(root)),
        root: root.to_string_lossy().into_owned(),
    }
}

/// The one name of whatever an absolute path reaches. It need not exist.
pub fn resolve(path: &str) -> Result<String> {
    if !Path::new(path).is_absolute() {
        return refuse(Code::InvalidArgument, format!("{path:.200} is not an absolute path"));
    }
    let real = os::real_path(Path::new(path)).and_then(|real| {
        let not_text = |_| io::Error::new(io::ErrorKind::InvalidFilename, "its real path is not UTF-8");
        real.into_os_string().into_string().map_err(not_text)
    });
    real.map_err(at_path(&path[..path.floor_char_boundary(1000)]))
}

/// The workspace of a session that starts in `directory`.
pub fn workspace_of(directory: &str) -> Result<Workspace> {
    let real = PathBuf::from(resolve(directory)?);
    Directory::open(&real).map_err(at_path(directory))?;
    Ok(Checkout::holding(&real).map_or_else(|| workspace(&real, &real), |checkout| checkout.workspace()))
}

/// Whether `path` is `ancestor` or lies below it.
pub fn is_within(path: &str, ancestor: &str) -> bool {
    path.strip_prefix(ancestor.trim_end_matches('/'))
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// The same for all real paths that could name one file. A real path has the filesystem's own letter case only
/// as far as it exists, so claims, turns and holds go by this.
pub fn key(path: &str) -> Cow<'_, str> {
    if cfg!(any(windows, target_os = "macos")) { fold(path).into() } else { path.into() }
}

/// It joins more names than any one filesystem does. Those only wait for each other without need.
fn fold(path: &str) -> String {
    let lower = path.nfd().flat_map(char::to_lowercase);
    lower.flat_map(char::to_uppercase).flat_map(char::to_lowercase).nfd().collect()
}

#[cfg(test)]
mod tests {
    use super::fold;

    #[test]
    fn letter_case_and_composition_fold_away_and_nothing_else_does() {
        for (one, other) in [
            ("/A/b.TXT", "/a/B.txt"),
            ("É", "e\u{301}"),
            ("Σς", "σΣ"),
            ("ẞ", "ss"),
            ("한", "\u{1112}\u{1161}\u{11ab}"),
        ] {
            assert_eq!(fold(one), fold(other));
        }
        assert_ne!(fold("é"), fold("e"));
    }
}
