//! Windows: links need privileges, so the programs' own directory goes on the user's PATH.

use std::fs::{File, Metadata, OpenOptions};
use std::io;
use std::os::windows::process::CommandExt;
use std::path::Path;
use std::process::Command;

use wasmtime::Result;
use wasmtime::error::Context;
use windows_sys::Win32::System::Console::FreeConsole;
use windows_sys::Win32::System::Threading::CREATE_NO_WINDOW;
use windows_sys::Win32::UI::WindowsAndMessaging::{
    HWND_BROADCAST, SMTO_ABORTIFHUNG, SendMessageTimeoutW, WM_SETTINGCHANGE,
};
use winreg::RegKey;
use winreg::enums::{HKEY_CURRENT_USER, REG_EXPAND_SZ};
use winreg::types::{FromRegValue, ToRegValue};

use crate::setup::disk;
use crate::setup::places::Places;

pub const REMOVE_TREE: &str = "Remove-Item -Recurse -LiteralPath";

/// A path as one word for PowerShell.
pub fn quote(path: &Path) -> String {
    format!("'{}'", path.display().to_string().replace('\'', "''"))
}

pub fn allow_running(options: &mut OpenOptions, _is_program: bool) -> &mut OpenOptions {
    options
}

pub fn may_run(_: &Path) -> bool {
    true
}

/// A new file takes the access list of its directory, as one that dsh saves does.
pub fn inherit_access(_: &File, _: &Metadata) -> io::Result<()> {
    Ok(())
}

/// NTFS logs renames in the order that they were made, and only their order matters here.
pub fn sync_directory(_: &Path) -> io::Result<()> {
    Ok(())
}

/// Gives what the person should know.
pub fn put_on_path(places: &Places) -> Result<String> {
    set_on_path(places, true)?;
    let command = places.program("shoal");
    let shown = command.display();
    Ok(match which::which("shoal") {
        Ok(found) if found.canonicalize().ok() == command.canonicalize().ok() => {
            format!("The command is {shown}")
        }
        Ok(found) => format!("The command is {shown}, but your PATH leads to {} first", found.display()),
        Err(_) => format!("The command is {shown}. Open a new terminal to have it on your PATH"),
    })
}

pub fn take_off_path(places: &Places) -> Result<()> {
    set_on_path(places, false)
}

/// The entry goes last, so that it hides no other program.
fn set_on_path(places: &Places, wanted: bool) -> Result<()> {
    let ours = disk::parent(&places.program("shoal")).display().to_string();
    let edit = || {
        let (environment, _) = RegKey::predef(HKEY_CURRENT_USER).create_subkey("Environment")?;
        let old = disk::if_found(environment.get_raw_value("Path"))?;
        let text = old.as_ref().map(String::from_reg_value).transpose()?.unwrap_or_default();
        let mut entries = if text.is_empty() { Vec::new() } else { Vec::from_iter(text.split(';')) };
        if entries.iter().any(|entry| entry.eq_ignore_ascii_case(&ours)) == wanted {
            return Ok(());
        }
        entries.retain(|entry| !entry.eq_ignore_ascii_case(&ours));
        entries.extend(wanted.then_some(ours.as_str()));
        let joined = entries.join(";");
        let mut new = joined.to_reg_value();
        // The type decides whether the other entries' variables are expanded.
        new.vtype = old.map_or(REG_EXPAND_SZ, |old| old.vtype);
        environment.set_raw_value("Path", &new).map(|()| announce_environment())
    };
    edit().context("cannot change your PATH in the registry")
}

/// Has Explorer read the environment again, for the terminals that it starts.
fn announce_environment() {
    let area = windows_sys::w!("Environment") as isize;
    // SAFETY: the text is static, and no result is asked for.
    unsafe {
        SendMessageTimeoutW(
            HWND_BROADCAST,
            WM_SETTINGCHANGE,
            0,
            area,
            SMTO_ABORTIFHUNG,
            2000,
            std::ptr::null_mut(),
        )
    };
}

/// Closes the console that a task gives this program, and keeps the command from opening another.
pub fn hide_window(command: &mut Command) {
    // SAFETY: it takes no arguments.
    unsafe { FreeConsole() };
    command.creation_flags(CREATE_NO_WINDOW);
}
