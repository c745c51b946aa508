//! SIGKILL at every step of every kind of mutation, and again during recovery.

use shoal_tests::system::was_killed;
use shoal_tests::{World, refused};
use shoal_wire::Code;
use shoal_wire::failpoints::Action;
use shoal_wire::files::Outcome;

use crate::committed;
use crate::mutation::{KINDS, Kind, Mutation, assert_no_litter};

/// Leaves the world with no writer, as a kill at that step of the mutation left it.
pub fn crashed(kind: Kind, step: &str) -> (World, Mutation) {
    let mut world = World::started();
    let (mut a, mutation) = (world.agent("a"), Mutation::new(&world, kind));
    // The first write in a directory commits a note about it, which is not the commit meant here.
    a.write("other", "");
    world.agent("flushes what is queued");
    world.arm(step, Action::Kill);
    let _never_answered = mutation.send(&mut a);
    assert!(was_killed(world.await_exit()), "{kind:?} did not reach {step}");
    (world, mutation)
}

/// Starts a writer, and checks all that it says against the files.
pub fn assert_recovers(world: &mut World, mutation: &Mutation, landed: bool) {
    world.start();
    let mut a = world.agent("a");
    let outcome = a.settle(&mutation.operation);
    match outcome {
        Outcome::Committed(first) if landed => assert_eq!(committed(mutation.run(&mut a)), first),
        Outcome::Aborted if !landed => drop(refused(mutation.run(&mut a), Code::OperationAborted)),
        untrue => panic!("{untrue:?}, but landed is {landed}"),
    }
    assert_eq!(mutation.has_landed(world), landed);
    assert_eq!(a.events("x").len() + a.events("y").len(), if landed { mutation.changes() } else { 0 });
    a.write("x", "a new id may try again");
    world.stop();
    assert_no_litter(world);
}

#[test]
fn a_kill_at_any_step_leaves_whole_files_and_a_true_outcome() {
    for kind in KINDS {
        let steps = Mutation::steps(kind);
        let switch = steps.iter().position(|step| *step == "switch").unwrap();
        for (at, step) in steps.into_iter().enumerate() {
            println!("{kind:?} killed at {step}");
            let (mut world, mutation) = crashed(kind, step);
            assert_eq!(mutation.has_landed(&world), at > switch);
            assert_recovers(&mut world, &mutation, at > switch);
        }
    }
}

#[test]
fn recovery_can_itself_be_killed_again_and_again() {
    for kind in KINDS {
        for (step, landed) in [("switch", false), ("check", true)] {
            let (mut world, mutation) = crashed(kind, step);
            let clean_up = (kind != Kind::Rename).then_some("recovery.clean_up");
            for recovery_step in
                ["recovery.examine", "recovery.record", "recovery.record"].into_iter().chain(clean_up)
            {
                println!("{kind:?} killed at {step}, then at {recovery_step}");
                world.launch(world.serve_command(&[(recovery_step, Action::Kill)]));
                assert!(was_killed(world.await_exit()));
                assert_eq!(mutation.has_landed(&world), landed);
            }
            assert_recovers(&mut world, &mutation, landed);
        }
    }
}

#[test]
fn the_sweep_takes_only_this_databases_staging_files() {
    let (mut world, _) = crashed(Kind::Replace, "write");
    assert_eq!(world.names().len(), 3);
    world.put(".shoal-0123456789ab-1-0.tmp", "another's");
    world.start();
    world.stop();
    assert_eq!(world.names(), [".shoal-0123456789ab-1-0.tmp", "other", "x"]);
}
