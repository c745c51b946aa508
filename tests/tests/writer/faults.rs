//! I/O errors injected at each step.

use shoal_tests::system::{IO_ERROR, NO_SPACE, READ_ONLY};
use shoal_tests::{Agent, World, refused};
use shoal_wire::Code;
use shoal_wire::failpoints::Action;
use shoal_wire::files::Outcome;

use crate::committed;
use crate::mutation::{KINDS, Kind, Mutation, assert_no_litter};
use crate::races::write_until;

const FAULTS: [i32; 3] = [NO_SPACE, IO_ERROR, READ_ONLY];

fn failing(step: &str, kind: Kind, fault: i32) -> (World, Agent, Mutation) {
    println!("{kind:?} fails at {step} with {fault}");
    let world = World::started();
    let (a, mutation) = (world.agent("a"), Mutation::new(&world, kind));
    world.arm(step, Action::Fail(fault));
    (world, a, mutation)
}

#[test]
fn a_fault_before_the_switch_leaves_the_file_untouched() {
    for kind in KINDS {
        let steps = Mutation::steps(kind).into_iter().take_while(|step| *step != "check");
        for (step, fault) in steps.filter(|step| *step != "journaled").zip(FAULTS.into_iter().cycle()) {
            let (world, mut a, mutation) = failing(step, kind, fault);
            refused(mutation.run(&mut a), Code::StorageError);
            assert!(!mutation.has_landed(&world));
            assert_no_litter(&world);
            world.disarm(step);
            assert_eq!(a.settle(&mutation.operation), Outcome::Aborted);
            committed(Mutation::new(&world, kind).run(&mut a));
        }
    }
}

#[test]
fn a_failed_flush_is_no_success_and_holds_the_file_until_it_clears() {
    for kind in KINDS {
        let (world, mut a, mutation) = failing("sync_directory", kind, IO_ERROR);
        refused(mutation.run(&mut a), Code::OutcomeUnknown);
        assert!(matches!(a.settle(&mutation.operation), Outcome::NeedsRecovery { .. }));
        refused(a.try_write("x", world.read("x").as_deref(), "more"), Code::ResourceRecovering);
        world.disarm("sync_directory");
        a.write("x", "work resumes unaided");
        assert!(matches!(a.settle(&mutation.operation), Outcome::Committed(_)));
        assert_no_litter(&world);
    }
}

#[test]
fn an_outcome_that_cannot_be_recorded_yet_is_recorded_later() {
    let world = World::started();
    let mut a = world.agent("a");
    let sent = write_until(&world, "record", &mut a, "x", "durable");
    world.arm("store.commit", Action::Fail(NO_SPACE));
    world.disarm("record");
    committed(a.receive(sent).map(|(publication, _)| publication));
    refused(a.try_write("x", Some("durable"), "no"), Code::StorageError);
    world.disarm("store.commit");
    a.write("x", "next");
    let authors: Vec<_> = a.changes("x").into_iter().map(|(author, _)| author).collect();
    assert_eq!(authors, [Some("a".into()), Some("a".into())]);
}

#[test]
fn a_failed_clean_up_changes_no_result() {
    let (mut world, mut a, mutation) = failing("clean_up", Kind::Replace, IO_ERROR);
    committed(mutation.run(&mut a));
    assert_eq!(world.names().len(), 2);
    world.stop();
    world.start();
    world.stop();
    assert_eq!(world.names(), ["x"]);
}
