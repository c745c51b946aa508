//! Whether dsh's commands will run under bubblewrap, the only sandbox that Shoal can add to.

use std::io::ErrorKind;
use std::process::{Command, Stdio};

use shoal_wire::doctor::Finding;

const WITHOUT: &str = "commands can change claimed files and read Shoal's history and mail";

/// The namespaces and mounts that dsh asks for.
const TRIAL: [&str; 11] = [
    "--ro-bind",
    "/",
    "/",
    "--dev",
    "/dev",
    "--proc",
    "/proc",
    "--unshare-pid",
    "--die-with-parent",
    "--",
    "true",
];

pub fn check() -> Finding {
    if !cfg!(target_os = "linux") {
        return Finding::ok("sandbox", format!("dsh's own; only Linux has bubblewrap, so {WITHOUT}"));
    }
    let cause = match Command::new("bwrap").args(TRIAL).stdin(Stdio::null()).output() {
        Ok(trial) if trial.status.success() => return Finding::ok("sandbox", "bubblewrap works"),
        Ok(trial) => String::from_utf8_lossy(&trial.stderr).trim().to_owned(),
        Err(error) if error.kind() == ErrorKind::NotFound => {
            let detail = format!("bubblewrap is not installed, so {WITHOUT}");
            return Finding::warning("sandbox", detail, "install your system's package `bubblewrap`");
        }
        Err(error) => error.to_string(),
    };
    let fix = "allow bwrap to make user namespaces: see user.max_user_namespaces, AppArmor or the container's settings";
    Finding::warning("sandbox", format!("bubblewrap does not work ({cause}), so {WITHOUT}"), fix)
}
