//! A quick batch of seeds, and proof that the simulation notices when a safeguard is taken away.
#![cfg(target_os = "linux")]

use std::collections::BTreeSet;
use std::ops::Range;

use shoal_simulation::{Fault, Focus, Run, Work, World, scripts};
use shoal_wire::Hash;

/// How many seeds may pass before a missing safeguard must have been noticed.
const SEEDS_TO_CATCH: u64 = 400;

const TRACE_LINES_SHOWN: usize = 80;

/// Runs the seeds, none of which may fail, and gives the names of all that they counted.
fn pass(seeds: Range<u64>, focus: Focus) -> BTreeSet<String> {
    let counted = |seed| {
        let run = Run { focus, ..Run::seed(seed) };
        let report = run.report();
        if let Some(failure) = report.failure {
            let trace = Run { traced: true, ..run }.report().trace;
            let lines: Vec<_> = trace.lines().collect();
            let end = lines[lines.len().saturating_sub(TRACE_LINES_SHOWN)..].join("\n");
            let replay = match (focus.work, focus.script) {
                ([], None) => format!("cargo xtask simulate --seed {seed}"),
                _ => "run this test again".into(),
            };
            panic!("{end}\nseed {seed} failed: {failure}\nreplay it: {replay}");
        }
        report.counts.into_keys()
    };
    seeds.flat_map(counted).collect()
}

fn catch(step: &'static str, work: &'static [Work], faults: &'static [Fault], kinds: &[&str]) {
    catch_in(step, Focus { work, faults, script: None }, kinds);
}

fn regress(step: &'static str, script: fn(&'static World), kind: &str) {
    let focus = Focus { script: Some(script), ..Focus::default() };
    pass(0..8, focus);
    catch_in(step, focus, &[kind]);
}

/// Some seed must report one of these kinds of failure without the step, and pass with it.
fn catch_in(step: &'static str, focus: Focus, kinds: &[&str]) {
    let fails = |seed| Some((seed, Run { focus, without: Some(step), ..Run::seed(seed) }.report().failure?));
    let is_expected = |(_, failure): &(u64, String)| kinds.iter().any(|kind| failure.starts_with(kind));
    let caught = (0..SEEDS_TO_CATCH).filter_map(fails).find(is_expected);
    let (seed, failure) = caught.expect("nothing noticed that it was missing");
    println!("without {step}, seed {seed}: {failure}");
    pass(seed..seed + 1, focus);
}

#[test]
fn seeded_faults_lose_double_and_reorder_nothing_and_leave_nobody_waiting() {
    let counted = pass(0..120, Focus::default());
    for path in [
        "call: operation.list",
        "call: operation.settle",
        "fault: a failed call: Flush",
        "fault: a power cut lost unflushed data",
        "file: an edit was found in history",
        "file: edited under a claim",
        "file: merged",
        "mail: a later part admitted",
        "mail: woke a session",
    ] {
        assert!(counted.contains(path), "no seed reached `{path}`");
    }
}

#[test]
fn a_seed_replays_exactly() {
    let mut traces = BTreeSet::new();
    for seed in 0..8 {
        let [one, other] = [(); 2].map(|()| Run { traced: true, ..Run::seed(seed) }.report());
        let hash = Hash::of(one.trace.as_bytes());
        assert_eq!(hash, Hash::of(other.trace.as_bytes()), "seed {seed}");
        assert_eq!(one.fingerprint, Run::seed(seed).report().fingerprint, "tracing changed seed {seed}");
        assert!(traces.insert(hash.0), "two seeds gave one trace");
    }
}

#[test]
fn a_missing_fence_check_is_caught() {
    catch("check_fence", &[Work::Claim, Work::Edit], &[Fault::BreakClaims], &["stale owner"]);
}

#[test]
fn a_missing_check_for_a_replaced_run_is_caught() {
    catch(
        "check_incarnation",
        &[Work::Edit],
        &[Fault::TakeOver, Fault::KillWriter],
        &["stale owner", "denied"],
    );
}

#[test]
fn a_missing_hash_check_is_caught() {
    catch("check_hash", &[Work::Edit], &[Fault::OutsideEdit], &["garbled", "lost", "reordered"]);
}

#[test]
fn missing_deduplication_is_caught() {
    catch("mail.deduplicate", &[Work::Send], &[Fault::CutConnection], &["doubled", "denied"]);
}

#[test]
fn a_missing_flush_of_the_file_is_caught() {
    catch("sync_file", &[Work::Edit], &[Fault::PowerCut], &["garbled", "lost"]);
}

#[test]
fn a_missing_flush_of_a_copy_in_history_is_caught() {
    catch("sync_copy", &[Work::Edit], &[Fault::PowerCut], &["stuck: a command failed: STORAGE_ERROR"]);
}

#[test]
fn a_missing_flush_of_the_directory_is_caught() {
    catch("sync_directory", &[Work::Edit], &[Fault::PowerCut], &["lost"]);
}

#[test]
fn a_missing_flush_of_the_database_is_caught() {
    catch("store.flush", &[Work::Send], &[Fault::PowerCut], &["lost"]);
}

#[test]
fn missing_reconciliation_of_receipts_is_caught() {
    catch("mail.reconcile", &[Work::Send], &[Fault::KillHost, Fault::PowerCut], &["doubled"]);
}

#[test]
fn a_late_request_to_attach_does_not_replace_the_run_that_asked_again() {
    pass(0..8, Focus { script: Some(scripts::late_attachment), ..Focus::default() });
}

#[test]
fn a_message_refused_for_a_failed_flush_does_not_come_back_after_a_crash() {
    regress("store.retract", scripts::failed_flush_then_crash, "denied");
}

#[test]
fn a_session_whose_wake_was_wasted_on_a_suspended_writer_is_woken_again() {
    regress("renew_wakes", scripts::suspension_after_a_wake, "stuck");
}

#[test]
fn a_session_is_woken_again_at_whichever_frame_of_its_waking_the_writer_dies() {
    pass(0..3, Focus { script: Some(scripts::crashes_after_a_wake), ..Focus::default() });
}

#[test]
fn commits_survive_a_power_cut_although_a_flush_failed_as_the_writer_started() {
    pass(0..10, Focus { script: Some(scripts::failed_flush_at_start), ..Focus::default() });
}

#[test]
fn a_session_that_could_not_attach_during_its_turn_is_woken_afterwards() {
    pass(0..8, Focus { script: Some(scripts::step_while_unattached), ..Focus::default() });
}

#[test]
fn mail_that_was_turned_down_in_vain_still_wakes_its_session() {
    pass(0..8, Focus { script: Some(scripts::declining_in_vain), ..Focus::default() });
}
