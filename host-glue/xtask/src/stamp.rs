//! Skips a step whose inputs are as they were when it last succeeded.

use std::fmt::Write;

use anyhow::{Context, Result};
use xshell::Shell;

/// Runs `step` unless `stamp` records these very `inputs`. Keep the stamp among the step's outputs, so that
/// deleting them runs it again.
pub fn when_changed(
    sh: &Shell,
    stamp: &str,
    inputs: &[&str],
    step: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let mut state = String::new();
    for input in inputs {
        let metadata = sh.current_dir().join(input).metadata().with_context(|| format!("reading {input}"))?;
        writeln!(state, "{input} {} {:?}", metadata.len(), metadata.modified()?)?;
    }
    if sh.read_file(stamp).is_ok_and(|recorded| recorded == state) {
        return Ok(());
    }
    sh.remove_path(stamp)?;
    step()?;
    Ok(sh.write_file(stamp, state)?)
}
