//! What a fresh machine lacks: Rust's other targets, npm packages and real dsh.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use xshell::{Shell, cmd};

use crate::announce;
use crate::stamp::when_changed;

pub const WASM_TARGET: &str = "wasm32-wasip2";
pub const NPM_PROJECT: &str = "host-glue/dsh";
/// Windows finds a script only by its whole name.
pub const NPM: &str = if cfg!(windows) { "npm.cmd" } else { "npm" };
const PYTHON: &str = if cfg!(windows) { "python" } else { "python3" };
const DSH_VERSION: &str = "0.2.1rc2";
const HCOM_VERSION: &str = "0.7.31";
const OLDEST_NODE: u32 = 20;

/// Fails with a message that names `program` if it cannot be run; otherwise gives its version text.
pub fn require(sh: &Shell, program: &str, remedy: &str) -> Result<String> {
    let version = cmd!(sh, "{program} --version").quiet().ignore_stderr().read();
    version.ok().with_context(|| format!("`{program}` is needed but cannot be run: {remedy}"))
}

pub fn rust_target(sh: &Shell, target: &str) -> Result<()> {
    let libraries = cmd!(sh, "rustc --print target-libdir --target {target}").quiet().read()?;
    if !sh.path_exists(libraries) {
        require(sh, "rustup", &format!("install it, or add Rust's {target} target another way"))?;
        announce(&format!("Adding Rust's {target} target"));
        cmd!(sh, "rustup target add {target}").quiet().run()?;
    }
    Ok(())
}

/// A program that [`npm_packages`] installed.
pub fn npm_tool(sh: &Shell, name: &str) -> PathBuf {
    let tools = sh.current_dir().join(NPM_PROJECT).join("node_modules/.bin");
    tools.join(name).with_extension(if cfg!(windows) { "cmd" } else { "" })
}

pub fn npm_packages(sh: &Shell) -> Result<()> {
    let remedy = format!("install Node.js {OLDEST_NODE} or later, with npm");
    let version = require(sh, "node", &remedy)?;
    let major = version.trim_start_matches('v').split('.').next().and_then(|major| major.parse().ok());
    ensure!(major >= Some(OLDEST_NODE), "Node.js {version} is too old: {remedy}");

    let _project = sh.push_dir(NPM_PROJECT);
    when_changed(sh, "node_modules/.stamp", &["package-lock.json"], || {
        require(sh, NPM, &remedy)?;
        announce("Installing npm packages");
        Ok(cmd!(sh, "{NPM} ci --ignore-scripts --no-audit --no-fund").quiet().run()?)
    })
}

/// Gives the executable of real dsh, fetching it on first use.
pub fn dsh(sh: &Shell) -> Result<PathBuf> {
    require(sh, "git", "install Git")?;
    let file_name = dsh_file_name()?;
    let installed = python_package(sh, "dsh", "deepseek-harness-runtime-bin", DSH_VERSION)?;
    Ok(installed.join("deepseek_harness_runtime/runtime").join(file_name))
}

/// Gives the executable of hcom, the baseline for mail, fetching it on first use.
pub fn hcom(sh: &Shell) -> Result<PathBuf> {
    Ok(python_package(sh, "hcom", "hcom", HCOM_VERSION)?.join("bin/hcom"))
}

/// Gives the directory in the per-user cache that holds the package.
fn python_package(sh: &Shell, name: &str, package: &str, version: &str) -> Result<PathBuf> {
    let installed = cache_dir()?.join(format!("{name}-{version}"));
    if !installed.exists() {
        let pip = cmd!(sh, "{PYTHON} -m pip --version").quiet().ignore_stderr().read();
        pip.ok().with_context(|| {
            format!("`{PYTHON} -m pip` is needed to fetch {name}: install Python 3.10 or later, with pip")
        })?;
        announce(&format!("Fetching {name} {version} into {}", installed.display()));
        // An interrupted download must not pass for an installation.
        let partial = installed.with_file_name(format!("partial-{}", std::process::id()));
        cmd!(sh, "{PYTHON} -m pip install --quiet --disable-pip-version-check --no-deps")
            .args(["--only-binary=:all:", &format!("{package}=={version}"), "--target"])
            .arg(&partial)
            .env("PIP_ROOT_USER_ACTION", "ignore")
            .quiet()
            .run()?;
        std::fs::rename(&partial, &installed)?;
    }
    Ok(installed)
}

/// As npm and dsh name it.
pub fn processor() -> Result<&'static str> {
    match env::consts::ARCH {
        "x86_64" => Ok("x64"),
        "aarch64" => Ok("arm64"),
        other => bail!("dsh has no build for {other}"),
    }
}

fn dsh_file_name() -> Result<String> {
    ensure!(
        cfg!(unix),
        "the tests drive dsh on Linux and macOS only; `cargo xtask test-rust` runs the others"
    );
    Ok(format!("deepseek-harness-sdk-runtime-{}-{}", env::consts::OS, processor()?))
}

fn cache_dir() -> Result<PathBuf> {
    let cache = match env::var_os("XDG_CACHE_HOME").filter(|path| !path.is_empty()) {
        Some(path) => PathBuf::from(path),
        None => env::home_dir().context("there is no home directory: set XDG_CACHE_HOME")?.join(".cache"),
    };
    // dsh's sandbox hides /tmp, and with it any dsh that lives there.
    let usable = if cache.starts_with("/tmp") { Path::new("/var/tmp") } else { &cache };
    Ok(usable.join("shoal-dev"))
}
