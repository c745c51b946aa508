//! Replacing a file in three moves, where the filesystem cannot swap two names at once. Windows always does.

use shoal_tests::system::{IO_ERROR, was_killed};
use shoal_tests::{Agent, World, refused};
use shoal_wire::Code;
use shoal_wire::failpoints::Action;
use shoal_wire::files::Outcome;
use shoal_wire::history::Side;

use crate::crashes::assert_recovers;
use crate::mutation::{Kind, Mutation, assert_no_litter};
use crate::stale;

/// Each with whether the new file has the target's name by then.
const STEPS: [(&str, bool); 2] = [("exchange.in", false), ("exchange.out", true)];

fn without_exchange() -> (World, Agent, Mutation) {
    let world = World::started();
    world.arm("exchange", Action::Skip);
    let (a, mutation) = (world.agent("a"), Mutation::new(&world, Kind::Replace));
    (world, a, mutation)
}

#[test]
fn a_kill_between_the_moves_is_mended_and_has_a_true_outcome() {
    for (step, landed) in STEPS {
        let (mut world, mut a, mutation) = without_exchange();
        world.arm(step, Action::Kill);
        let _never_answered = mutation.send(&mut a);
        assert!(was_killed(world.await_exit()));
        assert_eq!(world.read("x").as_deref(), landed.then_some("new"));
        assert_recovers(&mut world, &mutation, landed);
    }
}

#[test]
fn a_move_that_fails_leaves_a_whole_file_at_once() {
    for (step, landed) in STEPS {
        let (mut world, mut a, mutation) = without_exchange();
        world.arm(step, Action::Fail(IO_ERROR));
        mutation.run(&mut a).unwrap_err();
        assert_eq!(mutation.has_landed(&world), landed);
        assert_eq!(matches!(a.settle(&mutation.operation), Outcome::Committed(_)), landed);
        world.stop();
        assert_no_litter(&world);
    }
}

#[test]
fn a_save_before_between_or_after_the_moves_stays_in_place() {
    for save in [World::put, World::save] {
        for step in ["switch", "exchange.in", "exchange.out"] {
            let (mut world, mut a, mutation) = without_exchange();
            world.arm(step, Action::Pause);
            let sent = mutation.send(&mut a);
            world.await_pause(step);
            save(&world, "x", "saved");
            world.disarm(step);
            match (step, sent.receive(&mut a)) {
                ("switch", answer) => assert_eq!(stale(answer).1, "saved"),
                ("exchange.in", answer) => drop(refused(answer, Code::OutcomeUnknown)),
                (_, answer) => drop(answer.unwrap()),
            }
            assert_eq!(a.settle(&mutation.operation) == Outcome::Aborted, step != "exchange.out");
            world.stop();
            assert_eq!((world.names(), world.read("x").unwrap()), (vec!["x".into()], "saved".into()));
        }
    }
}

/// As `git clean` or a virus scanner would.
#[test]
#[cfg_attr(feature = "wine", ignore = "Wine lets a removed file be opened until it is closed")]
fn the_old_file_stays_if_the_staged_one_is_removed() {
    for step in ["switch", "exchange.in"] {
        let (mut world, mut a, mutation) = without_exchange();
        let old = world.read("x");
        world.arm(step, Action::Pause);
        let sent = mutation.send(&mut a);
        world.await_pause(step);
        let staged = world.names().into_iter().find(|name| name.ends_with(".tmp")).unwrap();
        std::fs::remove_file(world.project.join(staged)).unwrap();
        world.disarm(step);
        sent.receive(&mut a).unwrap_err();
        assert_eq!(a.settle(&mutation.operation), Outcome::Aborted);
        world.stop();
        assert_eq!((world.names(), world.read("x")), (vec!["x".into()], old));
    }
}

#[test]
fn a_save_that_was_moved_aside_when_another_came_is_kept_in_history() {
    let (mut world, mut a, mutation) = without_exchange();
    let saves = [("switch", "first save"), ("exchange.in", "second save")];
    saves.iter().for_each(|(step, _)| world.arm(step, Action::Pause));
    let sent = mutation.send(&mut a);
    for (step, content) in saves {
        world.await_pause(step);
        world.put("x", content);
        world.disarm(step);
    }
    refused(sent.receive(&mut a), Code::OutcomeUnknown);
    assert!(matches!(a.settle(&mutation.operation), Outcome::NeedsRecovery { .. }));
    let (author, displaced) = a.changes("x").remove(0);
    assert_eq!((author, a.version(displaced.id, Side::After)), (None, "first save".into()));
    world.stop();
    assert_eq!((world.names(), world.read("x").unwrap()), (vec!["x".into()], "second save".into()));
}

#[test]
#[cfg_attr(feature = "wine", ignore = "Wine lets a removed file be opened until it is closed")]
fn a_write_is_not_credited_if_its_staged_file_goes_and_another_program_makes_the_target() {
    let (mut world, mut a, mutation) = without_exchange();
    world.arm("exchange.in", Action::Pause);
    let sent = mutation.send(&mut a);
    world.await_pause("exchange.in");
    let staged = world.names().into_iter().find(|name| name.ends_with(".tmp")).unwrap();
    world.put("x", "saved");
    std::fs::remove_file(world.project.join(staged)).unwrap();
    world.disarm("exchange.in");
    refused(sent.receive(&mut a), Code::OutcomeUnknown);
    assert!(matches!(a.settle(&mutation.operation), Outcome::NeedsRecovery { .. }));
    world.stop();
    assert_eq!((world.names(), world.read("x").unwrap()), (vec!["x".into()], "saved".into()));
}
