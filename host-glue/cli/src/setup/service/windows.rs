//! A Windows logon task.
//!
//! A task cannot set a variable or hide a console, so it runs `shoal service run`, which does both. Windows
//! expands `%NAME%` in a task's command and has no escape for it. So the program is found through a variable,
//! and the state directory travels with `|`, which no Windows path has, in place of `%`.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use wasmtime::error::Context;
use wasmtime::{Result, ensure};

use super::{Manager, ask, stop_writer, text, xml_text};
use crate::driver::Driver;
use crate::setup::bundle::PACKAGE;
use crate::setup::os;
use crate::setup::places::Places;

pub struct TaskScheduler;

impl Manager for TaskScheduler {
    fn file(&self, places: &Places) -> PathBuf {
        places.data.join("task.xml")
    }

    /// Left to its defaults, a task waits for mains power, runs at low priority and is ended after three days.
    fn definition(&self, places: &Places) -> Result<String> {
        let user = xml_text(&format!(r"{}\{}", variable("USERDOMAIN")?, variable("USERNAME")?));
        let state_dir = xml_text(&text(&places.state_dir)?.replace('%', "|"));
        Ok(format!(
            r#"<?xml version="1.0"?>
<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <RegistrationInfo><Description>Shoal's writer</Description></RegistrationInfo>
  <Triggers><LogonTrigger><UserId>{user}</UserId></LogonTrigger></Triggers>
  <Principals>
    <Principal id="User">
      <UserId>{user}</UserId>
      <LogonType>InteractiveToken</LogonType>
      <RunLevel>LeastPrivilege</RunLevel>
    </Principal>
  </Principals>
  <Settings>
    <MultipleInstancesPolicy>IgnoreNew</MultipleInstancesPolicy>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <ExecutionTimeLimit>PT0S</ExecutionTimeLimit>
    <Priority>5</Priority>
    <RestartOnFailure><Interval>PT1M</Interval><Count>5</Count></RestartOnFailure>
  </Settings>
  <Actions Context="User">
    <Exec>
      <Command>"%LOCALAPPDATA%\Programs\shoal\{PACKAGE}\bin\shoal.exe"</Command>
      <Arguments>service run "{state_dir}"</Arguments>
    </Exec>
  </Actions>
</Task>
"#
        ))
    }

    /// `schtasks` reads UTF-16 with a byte order mark.
    fn encode(&self, definition: &str) -> Vec<u8> {
        let declared = definition.replacen("?>", r#" encoding="UTF-16"?>"#, 1);
        format!("\u{feff}{declared}").encode_utf16().flat_map(u16::to_le_bytes).collect()
    }

    fn start(&self, places: &Places) -> Result<()> {
        self.forget(places)?;
        ask(schtasks("/Create")?.args(["/F", "/XML"]).arg(self.file(places)))?;
        ask(&mut schtasks("/Run")?)
    }

    fn forget(&self, places: &Places) -> Result<()> {
        if ask(&mut schtasks("/Query")?).is_err() {
            return Ok(());
        }
        // Ending the task does not let the writer drain.
        stop_writer(places, Driver::new())?;
        let _ = ask(&mut schtasks("/End")?);
        ask(schtasks("/Delete")?.arg("/F"))
    }
}

fn variable(name: &str) -> Result<String> {
    std::env::var(name).with_context(|| format!("a task names its user, but {name} is not set"))
}

/// All users' tasks share one list, so the name has the user's in it.
fn schtasks(verb: &str) -> Result<Command> {
    let mut command = Command::new("schtasks");
    command.args([verb, "/TN", &format!("Shoal writer for {}", variable("USERNAME")?)]);
    Ok(command)
}

pub fn serve(places: &Places, state_dir: &str) -> Result<()> {
    let mut writer = Command::new(places.program("shoal-writer"));
    writer.arg("serve").env("SHOAL_HOME", state_dir.replace('|', "%"));
    writer.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    os::hide_window(&mut writer);
    let status = writer.status().context("cannot run the writer")?;
    ensure!(status.success(), "the writer ended with {status}");
    Ok(())
}
