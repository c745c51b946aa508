//! Paths, as far as their text tells.
//!
//! An absolute path has `/` between its names on every system. On Windows it begins `C:/` or `//server/share/`.

use std::path::{Path, PathBuf};

/// Resolves `..` too, as if no directory were a link. Below a directory of Windows', `\` parts names as well.
pub fn join(directory: &Path, path: &str) -> PathBuf {
    let directory = directory.to_string_lossy();
    let on_windows = windows_root(&directory.replace('\\', "/")).is_some();
    let respell = |path: &str| if on_windows { path.replace('\\', "/") } else { path.to_owned() };
    let (mut root, mut names) = (String::new(), Vec::new());
    let texts = [respell(&directory), respell(path)];
    for text in &texts {
        let mut rest = text.as_str();
        if let Some((new_root, below)) = windows_root(text).filter(|_| on_windows) {
            (root, rest) = (new_root, below);
            names.clear();
        } else if text.starts_with('/') {
            names.clear();
        }
        for name in rest.split('/').filter(|name| !matches!(*name, "" | ".")) {
            if name == ".." { _ = names.pop() } else { names.push(name) }
        }
    }
    format!("{root}/{}", names.join("/")).into()
}

/// The drive or share that the path begins with, and the rest.
fn windows_root(path: &str) -> Option<(String, &str)> {
    if let [letter, b':', b'/', ..] = path.as_bytes() {
        return letter.is_ascii_alphabetic().then(|| (path[..2].to_ascii_uppercase(), &path[2..]));
    }
    let mut parts = path.strip_prefix("//")?.splitn(3, '/');
    Some((format!("//{}/{}", parts.next()?, parts.next()?), parts.next().unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_joined_in_the_way_of_its_directorys_system() {
        for (directory, path, joined) in [
            ("/a/b", "../c/./d/", "/a/c/d"),
            ("/a", "/x/../..", "/"),
            ("/a", r"C:/x\y", r"/a/C:/x\y"),
            (r"c:\a\b", r"..\c/d", "C:/a/c/d"),
            ("C:/a", r"d:\x", "D:/x"),
            ("C:/a", r"\x", "C:/x"),
            ("C:/a", "../..", "C:/"),
            ("C:/a", r"\\server\share\x", "//server/share/x"),
            ("//server/share/a", "../../x", "//server/share/x"),
        ] {
            assert_eq!(join(Path::new(directory), path).to_str(), Some(joined));
        }
    }
}
