//! A systemd user unit.

use std::path::{Path, PathBuf};
use std::process::Command;

use wasmtime::Result;

use super::{Manager, ask, text};
use crate::setup::disk;
use crate::setup::places::{Places, directory_in};

const UNIT: &str = "shoal.service";

pub struct Systemd;

impl Manager for Systemd {
    fn file(&self, places: &Places) -> PathBuf {
        let config = directory_in("XDG_CONFIG_HOME").unwrap_or_else(|| places.home.join(".config"));
        config.join("systemd/user").join(UNIT)
    }

    fn definition(&self, places: &Places) -> Result<String> {
        let state_dir = escape(&places.state_dir)?;
        // Only a command line expands variables.
        let writer = escape(&places.program("shoal-writer"))?.replace('$', "$$");
        Ok(format!(
            r#"[Unit]
Description=Shoal's writer
StartLimitIntervalSec=120
StartLimitBurst=5

[Service]
Environment="SHOAL_HOME={state_dir}"
# Through the shell, because systemd refuses a program whose path has a quote or a backslash.
ExecStart=/bin/sh -c 'exec "$$0" serve' "{writer}"
Restart=on-failure
RestartSec=2

[Install]
WantedBy=default.target
"#
        ))
    }

    fn start(&self, _: &Places) -> Result<()> {
        // This also has systemd read the unit again.
        systemctl(&["enable", UNIT])?;
        // A unit that has failed too often refuses to start. One that never ran has nothing to reset.
        let _ = systemctl(&["reset-failed", UNIT]);
        systemctl(&["restart", UNIT])
    }

    fn forget(&self, places: &Places) -> Result<()> {
        // This fails where no manager runs, as over `su`. Then only the link that enables the unit is left.
        let _ = systemctl(&["disable", "--now", UNIT]);
        disk::remove(&self.file(places).with_file_name("default.target.wants").join(UNIT))
    }
}

fn systemctl(words: &[&str]) -> Result<()> {
    ask(Command::new("systemctl").arg("--user").args(words))
}

/// For use between double quotes.
fn escape(path: &Path) -> Result<String> {
    Ok(text(path)?.replace('\\', r"\\").replace('"', r#"\""#).replace('%', "%%"))
}
