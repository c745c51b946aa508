//! Asks the `dsh` on the PATH. It runs with its telemetry off, and opens no session, so no model is called.

use std::fs::File;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::json;
use shoal_wire::doctor::Finding;
use wasmtime::error::Context;
use wasmtime::{Result, bail};

use crate::setup::bundle::{Bundle, PACKAGE};
use crate::setup::disk;
use crate::setup::profile::{PATCH, Profile};

const PATIENCE: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(10);

/// dsh's agent loop starts only once Shoal has, unless dsh passed over the bundle.
const PROBE: &str = "export const inject = ['agentLoop'];
export function apply(ctx) { process.exit(ctx.get('shoal') ? 0 : 1); }";

/// The rows of dsh's base bundle that can reach a network.
const ONLINE_ROWS: [&str; 7] = [
    "llm-deepseek",
    "llm-deepseek-account",
    "llm-pi-ai",
    "session-telemetry-otel",
    "web-deepseek-api",
    "web-fetch-http",
    "web-search-deepseek",
];

pub const UPDATE: &str = "install the release of Shoal that is made for this dsh, or run: shoal uninstall";

pub struct Dsh(PathBuf);

pub struct Answer {
    pub succeeded: bool,
    pub output: String,
    complaints: String,
}

impl Answer {
    /// Why dsh passed over Shoal's bundle, if it did.
    pub fn skipped_because(&self) -> Option<&str> {
        let (_, rest) = self.complaints.split_once(&format!("skipping profile bundle \"{PACKAGE}\": "))?;
        rest.lines().next().map(|line| line.trim_start_matches("Error: "))
    }

    /// The line that says most about a failure.
    pub fn cause(&self) -> &str {
        let mut lines = self.complaints.lines().map(str::trim);
        let error = lines.clone().find_map(|line| line.split_once("Error: ").map(|(_, cause)| cause));
        error.or(lines.find(|line| !line.is_empty())).unwrap_or("it gave no reason")
    }
}

impl Dsh {
    pub fn find() -> Option<Self> {
        which::which("dsh").ok().map(Self)
    }

    pub fn run(&self, dsh_home: &Path, words: &[&str]) -> Result<Answer> {
        // Files, which unlike pipes cannot fill up while this waits.
        let (output, complaints) = (tempfile::tempfile()?, tempfile::tempfile()?);
        let mut child = Command::new(&self.0)
            .args(words)
            .current_dir(dsh_home)
            .env("DSH_HOME", dsh_home)
            .env("DSH_TELEMETRY_DISABLED", "1")
            .env_remove("DEEPSEEK_API_KEY")
            .stdin(Stdio::null())
            .stdout(output.try_clone()?)
            .stderr(complaints.try_clone()?)
            .spawn()
            .with_context(|| disk::cannot("run", &self.0))?;
        let began = Instant::now();
        while began.elapsed() < PATIENCE {
            if let Some(status) = child.try_wait()? {
                return Ok(Answer {
                    succeeded: status.success(),
                    output: text(output)?,
                    complaints: text(complaints)?,
                });
            }
            std::thread::sleep(POLL);
        }
        child.kill().and_then(|()| child.wait())?;
        bail!("{} did not finish in {} seconds", self.0.display(), PATIENCE.as_secs())
    }
}

fn text(mut file: File) -> Result<String> {
    let mut bytes = Vec::new();
    file.rewind().and_then(|()| file.read_to_end(&mut bytes))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

pub fn check(dsh: Option<&Dsh>, bundle: Option<&Bundle>) -> Vec<Finding> {
    let Some(dsh) = dsh else {
        let detail = "not on the PATH, so its version and hooks were not checked";
        return vec![Finding::warning(
            "dsh",
            detail,
            "put `dsh` on the PATH, unless you use only the desktop application",
        )];
    };
    try_out(dsh, bundle).unwrap_or_else(|error| {
        vec![Finding::failure(
            "dsh",
            format!("{error:#}"),
            "make sure that `dsh --version` works, or install dsh again",
        )]
    })
}

/// In a scratch home, where none of the person's sessions, plugins and credentials are.
fn try_out(dsh: &Dsh, bundle: Option<&Bundle>) -> Result<Vec<Finding>> {
    let home = tempfile::Builder::new().prefix("shoal-doctor-").tempdir()?;
    let version = dsh.run(home.path(), &["--version"])?;
    if !version.succeeded {
        bail!("{} failed: {}", dsh.0.display(), version.cause());
    }
    let found = format!("{}, at {}", version.output.trim(), dsh.0.display());
    let Some(bundle) = bundle else { return Ok(vec![Finding::ok("dsh", found)]) };

    lay_out_probe(home.path(), bundle)?;
    let boot = dsh.run(home.path(), &["--profile", "probe"])?;
    if let Some(reason) = boot.skipped_because() {
        return Ok(vec![Finding::failure("dsh", format!("{found}, runs without Shoal: {reason}"), UPDATE)]);
    }
    let hooks = if boot.succeeded {
        Finding::ok("hooks", "Shoal loads in this dsh")
    } else {
        Finding::failure("hooks", format!("Shoal does not load in this dsh: {}", boot.cause()), UPDATE)
    };
    Ok(vec![Finding::ok("dsh", found), hooks])
}

/// A profile with no app. Its Shoal has no programs, so it reaches no writer and is given no delegated task.
fn lay_out_probe(home: &Path, bundle: &Bundle) -> Result<()> {
    let mut profile = Profile::open(&home.join("profiles"), "probe")?;
    for (file, content) in bundle.files.iter().filter(|(file, _)| !file.starts_with("bin")) {
        disk::create(&profile.package().join(file), content, false)?;
    }
    let mut rows = Vec::from(ONLINE_ROWS.map(|id| json!({ "id": id, "disabled": true })));
    rows.push(json!({ "insert": [{ "id": "probe", "name": "./probe.mjs" }] }));
    disk::create(&profile.directory.join(PATCH), &serde_json::to_vec(&rows)?, false)?;
    disk::create(&profile.directory.join("probe.mjs"), PROBE.as_bytes(), false)?;
    profile.list_shoal();
    profile.save()
}
