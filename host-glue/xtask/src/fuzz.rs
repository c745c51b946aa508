//! Runs each fuzz target in turn, from its seeds and the corpus that earlier runs left in `target/fuzz`.

use std::path::Path;

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::{announce, setup};

const CRATE: &str = "tests/fuzz";
const WORK: &str = "target/fuzz";

/// The code under test is safe Rust, so a sanitizer would only cost time, and a nightly toolchain.
const BUILD: [&str; 7] = [
    "--fuzz-dir=tests/fuzz",
    "--target-dir=target/fuzz",
    "--sanitizer=none",
    "--codegen-units=16",
    "--features=libfuzzer-sys/link_libfuzzer",
    "--release",
    "--debug-assertions",
];

pub fn run(sh: &Shell, seconds: &str, chosen: &[&str]) -> Result<()> {
    let seconds: std::num::NonZeroU32 = seconds.parse().context("SECONDS must be a whole number above 0")?;
    setup::require(sh, "cargo-fuzz", "run `cargo install --locked cargo-fuzz`")?;
    setup::require(sh, "c++", "install a C++ compiler, which builds libFuzzer")?;
    let _profile = [("LTO", "false"), ("STRIP", "false"), ("OPT_LEVEL", "1")]
        .map(|(key, value)| sh.push_env(format!("CARGO_PROFILE_RELEASE_{key}"), value));
    let all = cmd!(sh, "cargo fuzz list --fuzz-dir {CRATE}").quiet().read()?;
    let targets = if chosen.is_empty() { all.lines().collect() } else { chosen.to_vec() };
    for target in targets {
        announce(&format!("Fuzzing {target} for {seconds} s"));
        let corpus = sh.create_dir(Path::new(WORK).join("corpus").join(target))?;
        let seeds = Path::new(CRATE).join(format!("seeds/{target}.txt"));
        if sh.path_exists(&seeds) {
            for (number, seed) in sh.read_file(seeds)?.lines().enumerate() {
                sh.write_file(corpus.join(format!("seed-{number}")), seed)?;
            }
        }
        cmd!(sh, "cargo fuzz run {BUILD...} {target} {corpus} --")
            .args([format!("-max_total_time={seconds}"), format!("-artifact_prefix={WORK}/{target}-")])
            .args(["-timeout=10", "-print_final_stats=1", "-verbosity=0"])
            .quiet()
            .run()?;
    }
    Ok(())
}
