//! A launchd agent.

use std::path::PathBuf;
use std::process::Command;

use wasmtime::Result;

use super::{Manager, ask, text, xml_text};
use crate::setup::places::Places;

const LABEL: &str = "dsh-shoal.writer";

pub struct Launchd;

impl Manager for Launchd {
    fn file(&self, places: &Places) -> PathBuf {
        places.home.join(format!("Library/LaunchAgents/{LABEL}.plist"))
    }

    /// Left to its defaults, launchd would slow the writer's disk access and kill it before it has drained.
    fn definition(&self, places: &Places) -> Result<String> {
        let writer = xml_text(text(&places.program("shoal-writer"))?);
        let state_dir = xml_text(text(&places.state_dir)?);
        Ok(format!(
            r#"<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
  <key>Label</key><string>{LABEL}</string>
  <key>ProgramArguments</key><array><string>{writer}</string><string>serve</string></array>
  <key>EnvironmentVariables</key><dict><key>SHOAL_HOME</key><string>{state_dir}</string></dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>ThrottleInterval</key><integer>60</integer>
  <key>ProcessType</key><string>Interactive</string>
  <key>ExitTimeOut</key><integer>40</integer>
</dict>
</plist>
"#
        ))
    }

    /// `load` and `unload` find the user's own domain, and `unload` waits for the writer to exit.
    fn start(&self, places: &Places) -> Result<()> {
        self.forget(places)?;
        ask(Command::new("launchctl").args(["load", "-w"]).arg(self.file(places)))?;
        // `load` reports success whatever happened.
        ask(Command::new("launchctl").args(["list", LABEL]))
    }

    fn forget(&self, places: &Places) -> Result<()> {
        // It fails if the agent is not loaded.
        let _ = ask(Command::new("launchctl").arg("unload").arg(self.file(places)));
        Ok(())
    }
}
