//! The writer's log: its starts, stops and faults. It names paths and causes, and never holds a file's
//! content, a message or a token.

use std::fmt::Display;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use parking_lot::Mutex;

use crate::os;

/// A log of this size replaces the one before it, so there is never much more than twice as much.
const BYTES_MAX: u64 = 512 << 10;
const LINE_CHARS_MAX: usize = 1000;

static PATH: Mutex<Option<PathBuf>> = Mutex::new(None);

pub fn keep_at(path: PathBuf) {
    *PATH.lock() = Some(path);
    // Only the place, because a panic's message can quote any data.
    std::panic::set_hook(Box::new(|panic| {
        note(format_args!("panicked at {}", panic.location().map(ToString::to_string).unwrap_or_default()));
    }));
}

pub fn note(event: impl Display) {
    // An agent chooses paths, so none may forge a line or steer a terminal.
    let text: String =
        event.to_string().replace(char::is_control, " ").chars().take(LINE_CHARS_MAX).collect();
    if let Some(path) = &*PATH.lock() {
        // There is nowhere left to report this.
        let _ = append(path, &text);
    }
}

fn append(path: &Path, text: &str) -> io::Result<()> {
    if path.metadata().is_ok_and(|log| log.len() >= BYTES_MAX) {
        fs::rename(path, path.with_added_extension("old"))?;
    }
    let time = humantime::format_rfc3339_millis(SystemTime::now());
    let line = format!("{time} [{}] {text}\n", std::process::id());
    os::private_file().append(true).open(path)?.write_all(line.as_bytes())
}
