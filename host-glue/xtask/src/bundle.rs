//! Builds the component, the plugin and the programs, and lays them out as a dsh bundle.

use std::env::consts::EXE_SUFFIX;
use std::path::{Path, PathBuf};

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::announce;
use crate::setup::{self, NPM, NPM_PROJECT, WASM_TARGET};
use crate::stamp::when_changed;

const UNPACKED: &str = "target/unpacked-bundle";
const PROGRAMS: [&str; 2] = ["shoal", "shoal-writer"];

/// The native packages of a development build. Building and testing select them alike, so that cargo
/// resolves the same features for both and compiles each dependency once. The precompiler stays out: it
/// would link cranelift into `shoal`, and any change of features here would compile cranelift again.
pub const NATIVE_PACKAGES: &[&str] = &[
    "--workspace",
    "--exclude=shoal-component",
    "--exclude=shoal-precompile",
    "--exclude=xtask",
    "--features=shoal-writer/failpoints",
    #[cfg(not(target_os = "linux"))]
    NO_SIMULATION,
];

/// The simulation builds only for Linux.
pub const NO_SIMULATION: &str = "--exclude=shoal-simulation*";

/// How much time is spent on the component's code.
#[derive(Clone, Copy, PartialEq)]
pub enum Effort {
    Quick,
    Full,
}

pub enum Targets {
    Programs,
    ProgramsAndTests,
}

/// Lays out `target/bundle`, with unoptimised programs and a writer that takes injected faults.
pub fn development(sh: &Shell, targets: Targets) -> Result<PathBuf> {
    let precompiled = precompile(sh, Effort::Quick, None)?;
    let targets = match targets {
        Targets::Programs => "--bins",
        Targets::ProgramsAndTests => "--all-targets",
    };
    cmd!(sh, "cargo build {NATIVE_PACKAGES...} {targets}").quiet().run()?;
    // The Rust tests run the programs where they were built.
    sh.copy_file(&precompiled, "target/debug")?;
    lay_out(sh, &precompiled, "target/debug", "target/bundle")
}

/// Packs the release bundle into `dist`, and gives a directory that holds that very archive, unpacked.
pub fn package(sh: &Shell) -> Result<PathBuf> {
    pack(sh, "")
}

/// The same under a name that says where it runs, to be published beside those of other systems.
pub fn package_for_release(sh: &Shell) -> Result<PathBuf> {
    pack(sh, &format!("-{}-{}", std::env::consts::OS, setup::processor()?))
}

fn pack(sh: &Shell, suffix: &str) -> Result<PathBuf> {
    announce("Building the release bundle (several minutes the first time)");
    let precompiled = precompile(sh, Effort::Full, None)?;
    cmd!(sh, "cargo build --release --package shoal --package shoal-writer").quiet().run()?;
    let staged = lay_out(sh, &precompiled, "target/release", "target/release-bundle")?;

    declare_platform(sh, &staged)?;

    let dist = sh.create_dir("dist")?;
    let name = cmd!(sh, "{NPM} pack --silent --pack-destination {dist} {staged}").quiet().read()?;
    // Relative, since GNU tar takes a drive for a host.
    let archive = format!("dist/{}{suffix}.tgz", name.trim_end_matches(".tgz"));
    std::fs::rename(dist.join(name), sh.current_dir().join(&archive))?;
    announce(&format!("Packed {}", sh.current_dir().join(&archive).display()));

    let unpacked = empty_dir(sh, UNPACKED)?;
    cmd!(sh, "tar -xzf {archive} -C {UNPACKED} --strip-components=1").quiet().run()?;
    Ok(unpacked)
}

/// So that npm and pnpm refuse the bundle on a system where its programs cannot run.
fn declare_platform(sh: &Shell, bundle: &Path) -> Result<()> {
    let system = match std::env::consts::OS {
        "macos" => "darwin",
        "windows" => "win32",
        same => same,
    };
    let platform = [format!("os[0]={system}"), format!("cpu[0]={}", setup::processor()?)];
    let programs = PROGRAMS.map(|program| format!("bin.{program}=bin/{program}{EXE_SUFFIX}"));
    let _inside = sh.push_dir(bundle);
    Ok(cmd!(sh, "{NPM} pkg set {platform...} {programs...}").quiet().run()?)
}

/// For benchmarks that switch a part of the writer off. Call it after [`package`], which has its own copy.
pub fn release_writer_with_failpoints(sh: &Shell) -> Result<PathBuf> {
    cmd!(
        sh,
        "cargo build --release --package shoal --package shoal-writer --features shoal-writer/failpoints"
    )
    .quiet()
    .run()?;
    Ok(sh.current_dir().join(format!("target/release/shoal-writer{EXE_SUFFIX}")))
}

/// Builds the component and the JavaScript bindings that the plugin imports.
pub fn component(sh: &Shell, effort: Effort) -> Result<String> {
    if cfg!(unix) {
        setup::require(sh, "cc", "install a C compiler, which links Rust programs and builds SQLite")?;
    }
    setup::rust_target(sh, WASM_TARGET)?;
    setup::npm_packages(sh)?;
    let profile = if effort == Effort::Quick { "component-dev" } else { "component" };
    cmd!(sh, "cargo build --profile {profile} --target {WASM_TARGET} --package shoal-component")
        .quiet()
        .run()?;
    let component = format!("target/{WASM_TARGET}/{profile}/shoal_component.wasm");

    let script = format!("{NPM_PROJECT}/build.mjs");
    let inputs = [component.as_str(), &script, &format!("{NPM_PROJECT}/package-lock.json")];
    when_changed(sh, &format!("{NPM_PROJECT}/generated/.stamp"), &inputs, || {
        announce("Transpiling the component for dsh");
        Ok(cmd!(sh, "node {script} transpile {component}").quiet().run()?)
    })?;
    Ok(component)
}

/// Gives the file. With no target it is for this system.
pub fn precompile(sh: &Shell, effort: Effort, target: Option<&str>) -> Result<String> {
    let component = component(sh, effort)?;
    // Always unoptimised, so that cranelift is built once. The code that it emits is the same.
    cmd!(sh, "cargo build --package shoal-precompile").quiet().run()?;
    let precompiler = format!("target/debug/shoal-precompile{EXE_SUFFIX}");
    let directory = format!("target/{}precompiled", target.map(|it| format!("{it}/")).unwrap_or_default());
    let precompiled = format!("{directory}/shoal.cwasm");
    when_changed(sh, &format!("{directory}/.stamp"), &[&component, &precompiler], || {
        announce("Precompiling the component for the shoal command");
        sh.create_dir(&directory)?;
        let precompiler = sh.current_dir().join(&precompiler);
        let quick = (effort == Effort::Quick).then_some("--quick");
        let target = target.map(|target| format!("--target={target}"));
        Ok(cmd!(sh, "{precompiler} {component} {precompiled} {quick...} {target...}").quiet().run()?)
    })?;
    Ok(precompiled)
}

fn lay_out(sh: &Shell, precompiled: &str, programs: &str, destination: &str) -> Result<PathBuf> {
    let bundle = empty_dir(sh, destination)?;
    let lib = bundle.join("lib");
    cmd!(sh, "node {NPM_PROJECT}/build.mjs plugin {lib}").quiet().run()?;

    let bin = sh.create_dir(bundle.join("bin"))?;
    sh.copy_file(precompiled, &bin)?;
    for program in PROGRAMS {
        sh.copy_file(Path::new(programs).join(format!("{program}{EXE_SUFFIX}")), &bin)?;
    }
    for file in sh.read_dir(Path::new(NPM_PROJECT).join("bundle"))? {
        sh.copy_file(file, &bundle)?;
    }
    for file in ["LICENSE", "README.md"] {
        sh.copy_file(file, &bundle)?;
    }
    Ok(bundle)
}

fn empty_dir(sh: &Shell, path: &str) -> Result<PathBuf> {
    sh.remove_path(path)?;
    Ok(sh.create_dir(path)?)
}
