//! Runs the TypeScript that drives real dsh: tests, the demo and benchmarks.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use xshell::{Cmd, Shell, cmd};

use crate::setup::{self, NPM_PROJECT};

pub struct Tests {
    options: Vec<String>,
    files: Vec<PathBuf>,
}

impl Tests {
    /// A choice is an option for node's test runner, or part of a test file's name.
    pub fn choose(sh: &Shell, choices: &[&str]) -> Result<Self> {
        let (options, names) = options_and_names(choices);
        Ok(Self { options, files: choose_files(sh, "tests/dsh", ".test.ts", &names)? })
    }

    pub fn run(&self, sh: &Shell, dsh: &Path, bundle: &Path) -> Result<()> {
        // Node would leave one core idle, but a test spends much of its time waiting.
        let concurrency = format!("--test-concurrency={}", std::thread::available_parallelism()?);
        let runner = node(sh, dsh, bundle).args(["--test", "--test-reporter=spec", &concurrency]);
        // The error would only repeat the command line, after the report that matters.
        ensure!(runner.args(&self.options).args(&self.files).run().is_ok(), "tests in real dsh failed");
        Ok(())
    }
}

pub struct Benchmarks {
    options: Vec<String>,
    files: Vec<PathBuf>,
}

impl Benchmarks {
    /// A choice is an option for the benchmarks, or part of a subject's name.
    pub fn choose(sh: &Shell, choices: &[&str]) -> Result<Self> {
        let (options, subjects) = options_and_names(choices);
        Ok(Self { options, files: choose_files(sh, "tests/bench", ".bench.ts", &subjects)? })
    }

    pub fn need_failpoints(&self) -> bool {
        self.files.iter().any(|file| file.ends_with("safety.bench.ts"))
    }

    pub fn run(&self, sh: &Shell, dsh: &Path, bundle: &Path) -> Result<()> {
        for file in &self.files {
            node(sh, dsh, bundle).envs(prepare_bench(sh, file)?).arg(file).args(&self.options).run()?;
        }
        Ok(())
    }
}

/// Gives the variables that name its programs. `SUBJECT.rs` beside it is its native half.
fn prepare_bench(sh: &Shell, file: &Path) -> Result<Vec<(&'static str, PathBuf)>> {
    let subject = file.file_prefix().unwrap_or_default().display().to_string();
    let mut programs = Vec::new();
    if file.with_file_name(format!("{subject}.rs")).exists() {
        let name = format!("{subject}-bench");
        // With the packages of the bundle, so that the dependencies already built for it will do.
        cmd!(sh, "cargo build --release -p shoal -p shoal-writer -p shoal-tests --bin {name}")
            .quiet()
            .run()?;
        programs.push(("SHOAL_TEST_MEASURER", sh.current_dir().join("target/release").join(name)));
    }
    if subject == "mail" {
        setup::require(sh, "bwrap", "install bubblewrap, which keeps hcom off the network")?;
        programs.push(("SHOAL_TEST_HCOM", setup::hcom(sh)?));
    }
    Ok(programs)
}

pub fn script(sh: &Shell, dsh: &Path, bundle: &Path, file: &str) -> Result<()> {
    Ok(node(sh, dsh, bundle).arg(file).run()?)
}

pub fn soak(sh: &Shell, minutes: &str) -> Result<()> {
    ensure!(cfg!(target_os = "linux"), "the soak measures processes through Linux's /proc");
    ensure!(matches!(minutes.parse(), Ok(1..=600)), "MINUTES must be a whole number from 1 to 600");
    let (dsh, bundle) = (setup::dsh(sh)?, crate::bundle::package(sh)?);
    ensure!(node(sh, &dsh, &bundle).args(["tests/soak/soak.ts", minutes]).run().is_ok(), "the soak failed");
    Tests { options: Vec::new(), files: vec!["tests/soak/limits.test.ts".into()] }.run(sh, &dsh, &bundle)
}

fn node<'a>(sh: &'a Shell, dsh: &Path, bundle: &Path) -> Cmd<'a> {
    cmd!(sh, "node --import ./{NPM_PROJECT}/node_modules/tsx/dist/loader.mjs")
        .env("SHOAL_TEST_DSH", dsh)
        .env("SHOAL_TEST_BUNDLE", bundle)
        .quiet()
}

fn options_and_names<'a>(choices: &[&'a str]) -> (Vec<String>, Vec<&'a str>) {
    let (options, names): (Vec<&str>, _) = choices.iter().partition(|word| word.starts_with("--"));
    (options.into_iter().map(String::from).collect(), names)
}

/// The files in `dir` that end in `suffix` and match one of `names`; with no names, all of them.
fn choose_files(sh: &Shell, dir: &str, suffix: &str, names: &[&str]) -> Result<Vec<PathBuf>> {
    let file_name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let matches = |file: &Path, name: &str| file_name(file).contains(&file_name(Path::new(name)));

    let mut files = sh.read_dir(dir)?;
    files.retain(|file| file_name(file).ends_with(suffix));
    for name in names {
        let known: Vec<String> = files.iter().map(|file| file_name(file).replace(suffix, "")).collect();
        let found = files.iter().any(|file| matches(file, name));
        ensure!(found, "nothing in {dir} matches `{name}`; choose from: {}", known.join(", "));
    }
    files.retain(|file| names.is_empty() || names.iter().any(|name| matches(file, name)));
    Ok(files)
}
