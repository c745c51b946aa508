//! Formatting, lints and the whole test suite.

use std::path::PathBuf;

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::bundle::{self, NATIVE_PACKAGES, Targets};
use crate::setup::{self, NPM_PROJECT, WASM_TARGET};
use crate::{announce, cross, node, scenarios};

const SCRIPTS: &str = "{host-glue/dsh,tests}/**/*.{ts,tsx,mjs,css}";

pub fn format(sh: &Shell) -> Result<()> {
    setup::npm_packages(sh)?;
    cmd!(sh, "cargo fmt --all").quiet().run()?;
    prettier(sh, "--write")
}

/// The quickest checks come first.
pub fn lint(sh: &Shell) -> Result<()> {
    setup::require(sh, "rustfmt", "run `rustup component add rustfmt`")?;
    setup::require(sh, "cargo-clippy", "run `rustup component add clippy`")?;
    setup::npm_packages(sh)?;
    let [oxlint, tsc] = ["oxlint", "tsc"].map(|name| setup::npm_tool(sh, name));

    announce("Checking the format (`cargo xtask fmt` mends it)");
    cmd!(sh, "cargo fmt --all --check").quiet().run()?;
    prettier(sh, "--check")?;

    announce("Checking that every test in the scenario table exists");
    scenarios::check(sh)?;

    announce("Linting TypeScript");
    cmd!(sh, "{oxlint} --deny-warnings --config {NPM_PROJECT}/.oxlintrc.json {NPM_PROJECT} tests")
        .quiet()
        .run()?;
    bundle::component(sh, bundle::Effort::Quick)?;
    cmd!(sh, "{tsc} --project {NPM_PROJECT}").quiet().run()?;

    announce("Linting Rust");
    // The component's exports are compiled only for its own target.
    cmd!(sh, "cargo clippy --package shoal-component --target {WASM_TARGET} -- -D warnings").quiet().run()?;
    let elsewhere = (!cfg!(target_os = "linux")).then_some(bundle::NO_SIMULATION);
    cmd!(sh, "cargo clippy --workspace {elsewhere...} --all-targets --all-features -- -D warnings")
        .quiet()
        .run()?;
    if cfg!(target_os = "linux") { cross::lint(sh) } else { Ok(()) }
}

pub fn everything(sh: &Shell) -> Result<()> {
    if cfg!(target_os = "linux") {
        setup::require(sh, "bwrap", "install bubblewrap, which dsh's sandbox uses")?;
    }
    let dsh = setup::dsh(sh)?;
    lint(sh)?;

    let bundle = rust_tests(sh)?;
    announce("Running the tests in real dsh");
    node::Tests::choose(sh, &[])?.run(sh, &dsh, &bundle)
}

/// Gives the development bundle, which they need.
pub fn rust_tests(sh: &Shell) -> Result<PathBuf> {
    announce("Building");
    let bundle = bundle::development(sh, Targets::ProgramsAndTests)?;
    announce("Running the Rust tests");
    cmd!(sh, "cargo test --quiet {NATIVE_PACKAGES...}").quiet().run()?;
    Ok(bundle)
}

pub fn simulate(sh: &Shell, options: &[&str]) -> Result<()> {
    announce("Building the simulation (several minutes the first time)");
    let run =
        cmd!(sh, "cargo run --quiet --profile simulation --package shoal-simulation --example simulate");
    // Each seed touches fresh memory, which costs far less in huge pages.
    let tunables = "glibc.malloc.hugetlb=1:glibc.malloc.arena_max=1:glibc.malloc.top_pad=8000000";
    Ok(run.env("GLIBC_TUNABLES", tunables).arg("--").args(options).quiet().run()?)
}

fn prettier(sh: &Shell, action: &str) -> Result<()> {
    let prettier = setup::npm_tool(sh, "prettier");
    cmd!(sh, "{prettier} --log-level=warn --config {NPM_PROJECT}/.prettierrc.json")
        .args([action, SCRIPTS])
        .quiet()
        .run()?;
    Ok(())
}
