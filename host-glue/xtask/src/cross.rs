//! What a Linux machine can check of the other two systems.

use std::path::Path;

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::bundle::{self, Effort, NATIVE_PACKAGES, NO_SIMULATION};
use crate::{announce, setup};

const MACOS: &str = "aarch64-apple-darwin";
/// As it is released.
const WINDOWS_MSVC: &str = "x86_64-pc-windows-msvc";
const WINDOWS: &str = "x86_64-pc-windows-gnu";
const MINGW: &str = "x86_64-w64-mingw32-gcc";

/// Rust's standard library needs this function, which Wine 8 lacks.
const PROCESS_PRNG: &str = "
    unsigned char SystemFunction036(void *bytes, unsigned long length);
    __declspec(dllexport) int ProcessPrng(void *bytes, unsigned long long length) {
        return SystemFunction036(bytes, length);
    }";

pub fn lint(sh: &Shell) -> Result<()> {
    announce("Linting Rust for Windows and macOS");
    [WINDOWS_MSVC, MACOS].into_iter().try_for_each(|target| setup::rust_target(sh, target))?;
    // Nothing is linked, so no C code is compiled and no SDK is needed: not for blake3, SQLite or wasmtime.
    cmd!(sh, "cargo clippy {NATIVE_PACKAGES...} {NO_SIMULATION} --features=blake3/pure --all-targets")
        .args(["--target", WINDOWS_MSVC, "--target", MACOS, "--", "-D", "warnings"])
        .env("LIBSQLITE3_SYS_USE_PKG_CONFIG", "1")
        .envs(["CC", "AR"].map(|tool| (format!("{tool}_{MACOS}"), "true")))
        .quiet()
        .run()?;
    Ok(())
}

/// `choices` go to the test programs.
pub fn test_under_wine(sh: &Shell, choices: &[&str]) -> Result<()> {
    setup::require(sh, MINGW, "install mingw-w64 (Debian: gcc-mingw-w64-x86-64-win32)")?;
    setup::require(sh, "wine", "install Wine (Debian: wine and wine64)")?;
    setup::rust_target(sh, WINDOWS)?;
    let precompiled = bundle::precompile(sh, Effort::Quick, Some(WINDOWS))?;
    let selection = [NATIVE_PACKAGES, &["--features=shoal-tests/wine", "--target", WINDOWS]].concat();
    let (selection, tests) = (&selection, &["--test=writer", "--test=command"]);
    announce("Building for Windows");
    cmd!(sh, "cargo build {selection...} --bin=shoal --bin=shoal-writer {tests...}").quiet().run()?;
    sh.copy_file(precompiled, format!("target/{WINDOWS}/debug"))?;

    let prefix = sh.current_dir().join("target/wine");
    sh.set_var("WINEPREFIX", &prefix);
    sh.set_var("WINEDEBUG", "-all");
    // Wine would offer to download these.
    sh.set_var("WINEDLLOVERRIDES", "mscoree,mshtml=");
    prepare_wine(sh, &prefix)?;
    announce("Running the tests under Wine");
    let test = cmd!(sh, "cargo test --quiet --no-fail-fast {selection...} {tests...} -- {choices...}");
    Ok(test.env("CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUNNER", "wine").quiet().run()?)
}

fn prepare_wine(sh: &Shell, prefix: &Path) -> Result<()> {
    let library = prefix.join("drive_c/windows/system32/bcryptprimitives.dll");
    if !library.exists() {
        announce("Setting Wine up");
        cmd!(sh, "wine wineboot --init").quiet().ignore_stderr().run()?;
    }
    if !library.exists() {
        cmd!(sh, "{MINGW} -shared -xc - -ladvapi32 -o {library}").stdin(PROCESS_PRNG).quiet().run()?;
    }
    Ok(())
}
