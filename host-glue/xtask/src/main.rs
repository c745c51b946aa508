//! Shoal's build tasks. Each does its own set-up, and skips what is already done.

mod bundle;
mod checks;
mod cross;
mod fuzz;
mod node;
mod scenarios;
mod setup;
mod stamp;

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use xshell::Shell;

const USAGE: &str = "\
usage: cargo xtask <task>

  demo                  contended edits in real dsh, without and with Shoal; then claims and mail
  test                  format, lint and type checks, then every test
  test-dsh [NAME]...    only the real-dsh tests in files whose name contains a NAME
                        (--test-name-pattern=REGEX chooses among their tests)
  test-rust             only the Rust tests, which run on every system
  test-wine [FILTER]    the tests of the writer and the command, built for Windows and run under Wine
  simulate [OPTION]...  the writer and the component under seeded faults, optimised
                        (--seeds COUNT and --from FIRST choose a batch; --seed SEED replays one)
  lint                  only the format, lint and type checks
  fmt                   format Rust and TypeScript
  build                 a development bundle in target/bundle
  package               the release bundle, dist/dsh-shoal-<version>.tgz
  package --release     the same as dist/dsh-shoal-<version>-<system>-<processor>.tgz
  store-fixture         archive a state directory of this version, which later ones must open
  install [OPTION]...   package, then run `shoal install` with these options
  soak [MINUTES]        real hosts and peers at work while they and the writer are killed (10 minutes)
  fuzz [SECONDS [TARGET]...]
                        each fuzz target, or those named, for that long (120 seconds)
  bench [SUBJECT]...    benchmarks, each beside its baseline
                        (--case=REGEX chooses among the rows of `files` and `blocking`)";

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match run(&arguments.iter().map(String::as_str).collect::<Vec<_>>()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: &[&str]) -> Result<()> {
    let sh = &Shell::new()?;
    let manifest_dir = sh.var("CARGO_MANIFEST_DIR").context("run this as `cargo xtask`")?;
    sh.change_dir(Path::new(&manifest_dir).ancestors().nth(2).context("xtask is outside the repository")?);
    // Tests look for what was built under target/, whatever the user's cargo configuration says.
    sh.set_var("CARGO_TARGET_DIR", sh.current_dir().join("target"));

    match arguments {
        ["build"] => bundle::development(sh, bundle::Targets::Programs).map(drop),
        ["package"] => bundle::package(sh).map(drop),
        ["install", options @ ..] => install(sh, options),
        ["package", "--release"] => bundle::package_for_release(sh).map(drop),
        ["fmt"] => checks::format(sh),
        ["lint"] => checks::lint(sh),
        ["test"] => checks::everything(sh),
        ["test-rust"] => checks::rust_tests(sh).map(drop),
        ["test-wine", choices @ ..] => cross::test_under_wine(sh, choices),
        ["test-dsh", choices @ ..] => {
            let tests = node::Tests::choose(sh, choices)?;
            tests.run(sh, &setup::dsh(sh)?, &bundle::development(sh, bundle::Targets::Programs)?)
        }
        ["simulate", options @ ..] => checks::simulate(sh, options),
        ["demo"] => node::script(sh, &setup::dsh(sh)?, &bundle::package(sh)?, "tests/demo/demo.ts"),
        ["store-fixture"] => {
            let bundle = bundle::development(sh, bundle::Targets::Programs)?;
            node::script(sh, &setup::dsh(sh)?, &bundle, "tests/fixtures/make-stored-state.ts")
        }
        ["soak"] => run(&["soak", "10"]),
        ["soak", minutes] => node::soak(sh, minutes),
        ["fuzz"] => run(&["fuzz", "120"]),
        ["fuzz", seconds, targets @ ..] => fuzz::run(sh, seconds, targets),
        ["bench", subjects @ ..] => {
            let benchmarks = node::Benchmarks::choose(sh, subjects)?;
            let bundle = bundle::package(sh)?;
            if benchmarks.need_failpoints() {
                sh.set_var("SHOAL_TEST_FAILPOINT_WRITER", bundle::release_writer_with_failpoints(sh)?);
            }
            benchmarks.run(sh, &setup::dsh(sh)?, &bundle)
        }
        [] | ["help" | "--help" | "-h"] => {
            println!("{USAGE}");
            Ok(())
        }
        _ => bail!("no such task: {}\n\n{USAGE}", arguments.join(" ")),
    }
}

fn install(sh: &Shell, options: &[&str]) -> Result<()> {
    let shoal = bundle::package(sh)?.join("bin").join(format!("shoal{}", std::env::consts::EXE_SUFFIX));
    announce("Installing");
    // Not through the shell, whose directory would give a relative DSH_HOME another meaning.
    let status = std::process::Command::new(shoal).arg("install").args(options).status()?;
    ensure!(status.success(), "`shoal install` failed");
    Ok(())
}

/// Says what is about to take time.
fn announce(step: &str) {
    eprintln!("==> {step}");
}
