//! The one spelling of a path on the wire: absolute, with `/` between names. On Windows it begins `C:/` or
//! `//server/share/`.

use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

/// Resolves every link in an absolute path whose last components need not exist. Those that do exist are given
/// in the letter case that the filesystem keeps.
pub fn real_path(path: &Path) -> io::Result<PathBuf> {
    if cfg!(windows) {
        path.components().try_for_each(|component| match component {
            Component::Normal(name) => check_windows_name(&name.to_string_lossy()),
            _ => Ok(()),
        })?;
    }
    let mut missing = Vec::new();
    let mut existing = path;
    loop {
        match (canonicalize(existing), existing.parent().zip(existing.file_name())) {
            (Ok(real), _) => {
                return Ok(spelled(missing.iter().rev().fold(real, |path, name| path.join(name))));
            }
            (Err(error), Some((parent, name))) if error.kind() == ErrorKind::NotFound => {
                missing.push(name);
                existing = parent;
            }
            (Err(error), _) => return Err(error),
        }
    }
}

/// Windows and macOS find the file and then ask for its name. If it is replaced in between, they give the name
/// that it was moved aside to, so there an answer counts only once it has come twice.
fn canonicalize(path: &Path) -> io::Result<PathBuf> {
    let ask = || path.canonicalize();
    if cfg!(target_os = "linux") { ask() } else { until_repeated(ask) }
}

fn until_repeated(mut ask: impl FnMut() -> io::Result<PathBuf>) -> io::Result<PathBuf> {
    let mut last = ask().ok();
    loop {
        let answer = ask();
        if answer.as_ref().ok() == last.as_ref() {
            return answer;
        }
        last = answer.ok();
    }
}

/// Respells an absolute path for the wire, without looking at the filesystem.
pub fn spelled(path: PathBuf) -> PathBuf {
    match path.to_str() {
        Some(text) if cfg!(windows) => respell_windows(text).into(),
        _ => path,
    }
}

fn respell_windows(path: &str) -> String {
    let path = path.replace('\\', "/");
    let mut path = match path.strip_prefix("//?/") {
        Some(verbatim) => verbatim.strip_prefix("UNC/").map_or(verbatim.into(), |share| format!("//{share}")),
        None => path,
    };
    if path.get(1..2) == Some(":") {
        path[..1].make_ascii_uppercase();
    }
    path
}

/// Refuses a name that would reach something other than a file of that very name, or that most programs could
/// not open afterwards.
fn check_windows_name(name: &str) -> io::Result<()> {
    let stem = name.split('.').next().unwrap_or(name).trim_end_matches(' ').to_ascii_uppercase();
    let port = stem.strip_prefix("COM").or(stem.strip_prefix("LPT"));
    let fault = if name.contains(':') {
        "would name a stream of another file"
    } else if name.contains(|it| it < ' ' || r#"<>"|?*"#.contains(it)) {
        "has a character that no file's name may have"
    } else if name.encode_utf16().count() > 255 {
        "is too long"
    } else if name.ends_with(['.', ' ']) {
        "would lose its last dot or space"
    } else if matches!(&*stem, "CON" | "PRN" | "AUX" | "NUL" | "CONIN$" | "CONOUT$")
        || port.is_some_and(|port| port.chars().count() == 1 && "123456789¹²³".contains(port))
    {
        "names a device"
    } else {
        return Ok(());
    };
    Err(io::Error::new(ErrorKind::InvalidFilename, format!("on Windows, {name:?} {fault}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_a_file_had_only_while_it_was_replaced_is_passed_over() {
        let mut answers = [Some("a.tmp~"), None, Some("a"), Some("a")].into_iter();
        let ask = || answers.next().unwrap().map(PathBuf::from).ok_or(ErrorKind::NotFound.into());
        assert_eq!(until_repeated(ask).unwrap(), Path::new("a"));
    }

    #[test]
    fn every_windows_form_has_one_spelling() {
        for path in [r"\\?\C:\Users\é", r"c:\Users\é", "C:/Users/é"] {
            assert_eq!(respell_windows(path), "C:/Users/é");
        }
        for path in [r"\\?\UNC\server\share\x", r"\\server\share\x"] {
            assert_eq!(respell_windows(path), "//server/share/x");
        }
    }

    #[test]
    fn windows_devices_streams_and_trailing_dots_are_refused() {
        for name in ["nul", "Aux.c", "con .tar.gz", "COM1", "lpt².txt", "a:b", "a.", "a ", "a?", "a\nb"] {
            assert!(check_windows_name(name).is_err(), "{name}");
        }
        for name in ["null", "console.c", "com", "com10", "com12", ".aux", " a", "a.b", "文件"] {
            assert!(check_windows_name(name).is_ok(), "{name}");
        }
    }
}
