//! `cargo xtask simulate`.

use std::collections::BTreeMap;
use std::process::ExitCode;

use shoal_simulation::Run;

const USAGE: &str = "usage: cargo xtask simulate [--seeds COUNT] [--from FIRST] | --seed SEED";

const FAILURES_MAX: usize = 20;

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (mut count, mut first) = (1_000, 0);
    for pair in arguments.chunks(2) {
        match (pair[0].as_str(), pair.get(1).and_then(|number| number.parse().ok())) {
            ("--seed", Some(seed)) if arguments.len() == 2 => return replay(seed),
            ("--seeds", Some(number)) => count = number,
            ("--from", Some(number)) => first = number,
            _ => {
                eprintln!("{USAGE}");
                return ExitCode::from(2);
            }
        }
    }
    batch(first..first.saturating_add(count))
}

fn replay(seed: u64) -> ExitCode {
    let report = Run { traced: true, ..Run::seed(seed) }.report();
    println!("{}seed {seed}: {}", report.trace, report.failure.as_deref().unwrap_or("passed"));
    if report.failure.is_none() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn batch(seeds: std::ops::Range<u64>) -> ExitCode {
    let (mut counts, mut runs, mut failures, mut simulated_ms) = (BTreeMap::<_, u64>::new(), 0, 0, 0);
    for seed in seeds {
        let report = Run::seed(seed).report();
        (runs, simulated_ms) = (runs + 1, simulated_ms + report.simulated_ms);
        report.counts.into_iter().for_each(|(what, count)| *counts.entry(what).or_default() += count);
        if let Some(failure) = report.failure {
            println!("FAILED {failure}\n  replay it: cargo xtask simulate --seed {seed}");
            failures += 1;
        }
        if failures == FAILURES_MAX {
            break;
        }
    }
    counts.iter().for_each(|(what, count)| println!("{count:>10}  {what}"));
    println!("{runs} seeds, {} simulated seconds, {failures} failed", simulated_ms / 1_000);
    if failures == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
