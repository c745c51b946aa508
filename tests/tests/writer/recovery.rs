//! Outcomes that evidence cannot prove: the hold, and a person's decision.

use std::fs;

use shoal_tests::system::IO_ERROR;
use shoal_tests::{Agent, World, refused, text};
use shoal_wire::failpoints::{Action, Disarm};
use shoal_wire::files::Outcome;
use shoal_wire::history::{Cause, EventKind, Side};
use shoal_wire::recovery::{Choice, Decide, Held, HeldFile, ListHeld};
use shoal_wire::sessions::DescribeProject;
use shoal_wire::{Code, Hash, Refusal};

use crate::crashes::crashed;
use crate::mutation::{Kind, Mutation, assert_no_litter};
use crate::races::write_until;

fn hash(text: &str) -> Option<Hash> {
    Some(Hash::of(text.as_bytes()))
}

/// Starts a writer, and expects it to hold the mutation's files.
fn held(world: &mut World, mutation: &Mutation) -> (Agent, Held) {
    world.start();
    let mut a = world.agent("a");
    let outcome = a.settle(&mutation.operation);
    let mut held = a.call(ListHeld { directory: text(&world.project) }).unwrap();
    assert_eq!(held.len(), 1, "{outcome:?}");
    assert_eq!(outcome, Outcome::NeedsRecovery { reason: held[0].reason.clone() });
    (a, held.remove(0))
}

fn decide(agent: &mut Agent, held: &Held, choice: Choice) -> Result<Vec<u64>, Refusal> {
    let decide = Decide { session: agent.id.clone(), seen: held.files.clone(), choice, umask: 0o022 };
    agent.call(decide)
}

#[test]
fn an_outsiders_removal_or_identical_write_is_not_credited_to_the_mutation() {
    let cases = [
        (Kind::Replace, Some("new")),
        (Kind::Create, Some("new")),
        (Kind::Replace, None),
        (Kind::Delete, None),
    ];
    for (kind, outside) in cases {
        let (mut world, mutation) = crashed(kind, "switch");
        match outside {
            Some(content) => world.save("x", content),
            None => fs::remove_file(world.project.join("x")).unwrap(),
        }
        let (mut a, _) = held(&mut world, &mutation);
        assert!(a.changes("x").is_empty());
        refused(mutation.run(&mut a), Code::OutcomeUnknown);
        refused(a.try_write("x", outside, "more"), Code::ResourceRecovering);
        a.write("other", "only that file is held");
        assert_eq!(world.read("x").as_deref(), outside);
    }
}

#[test]
fn a_change_after_a_proved_write_is_left_alone() {
    let (mut world, mutation) = crashed(Kind::Replace, "record");
    world.save("x", "later");
    world.start();
    assert!(matches!(world.agent("a").settle(&mutation.operation), Outcome::Committed(_)));
    assert_eq!(world.read("x").unwrap(), "later");
}

#[test]
fn a_stalled_recovery_holds_up_its_own_file_only() {
    let (mut world, _) = crashed(Kind::Replace, "check");
    world.start_armed(&[("recovery.record", Action::Pause)]);
    world.await_pause("recovery.record");
    let mut b = world.agent("b");
    let waiting = write_until(&world, "wait_for_turn", &mut b, "x", "from b");
    b.write("other", "not held up");
    assert!(!b.has_answer(&waiting));
    world.disarm("recovery.record");
    b.receive(waiting).unwrap();
    let authors: Vec<_> = b.changes("x").into_iter().map(|(author, _)| author.unwrap()).collect();
    assert_eq!(authors, ["a", "b"]);
}

#[test]
fn a_person_sees_the_evidence_and_decides() {
    for (choice, left) in [(Choice::Keep, "theirs"), (Choice::Before, "old"), (Choice::Intended, "new")] {
        let (mut world, mutation) = crashed(Kind::Replace, "switch");
        fs::remove_file(world.project.join("x")).unwrap();
        let (_, shown) = held(&mut world, &mutation);
        let evidence = HeldFile {
            path: shown.files[0].path.clone(),
            before: hash("old"),
            intended: hash("new"),
            now: None,
        };
        assert_eq!((&shown.files[..], shown.author.session.as_str()), (&[evidence][..], "a"));

        world.kill();
        world.put("x", "theirs");
        let (mut a, current) = held(&mut world, &mutation);
        let mut person = world.agent("person");
        refused(decide(&mut person, &shown, choice), Code::VersionConflict);
        let changes = decide(&mut person, &current, choice).unwrap();
        assert_eq!(
            (world.read("x").unwrap().as_str(), changes.len()),
            (left, usize::from(choice != Choice::Keep))
        );

        let kinds: Vec<_> = a.events("x").into_iter().map(|event| event.kind).collect();
        let [EventKind::Held { .. }, EventKind::Changed(outside), EventKind::Decided { .. }, rest @ ..] =
            &kinds[..]
        else {
            panic!("{kinds:?}");
        };
        assert_eq!(a.version(outside.id, Side::After), "theirs");
        assert!(
            rest.iter().all(|kind| matches!(kind, EventKind::Changed(it) if it.cause == Cause::Recovery))
        );
        assert_eq!(a.settle(&mutation.operation), Outcome::Aborted);
        a.write("x", "writable again");
        assert_no_litter(&world);
    }
}

#[test]
fn a_rename_that_only_looks_done_holds_both_paths() {
    let (mut world, mutation) = crashed(Kind::Rename, "switch");
    world.put("y", "old");
    fs::remove_file(world.project.join("x")).unwrap();
    let (mut a, held) = held(&mut world, &mutation);
    assert_eq!(
        held.files.iter().map(|file| file.path.clone()).collect::<Vec<_>>(),
        [a.path("x"), a.path("y")]
    );
    assert_eq!(
        a.call(DescribeProject { directory: text(&world.project) }).unwrap().held[0].reason,
        held.reason
    );
    refused(a.try_write("x", None, "no"), Code::ResourceRecovering);
    refused(a.try_write("y", Some("old"), "no"), Code::ResourceRecovering);
    assert_eq!(decide(&mut a, &held, Choice::Before).unwrap().len(), 2);
    assert!(!mutation.has_landed(&world));
}

#[test]
fn a_save_displaced_just_before_a_kill_is_kept_in_history() {
    for kind in [Kind::Replace, Kind::Delete] {
        let mut world = World::started();
        let (mut a, mutation) = (world.agent("a"), Mutation::new(&world, kind));
        world.arm("switch", Action::Pause);
        world.arm("take_back", Action::Pause);
        let _never_answered = mutation.send(&mut a);
        world.await_pause("switch");
        world.save("x", "the editor's save");
        world.disarm("switch");
        world.await_pause("take_back");
        world.kill();
        let (mut a, held) = held(&mut world, &mutation);
        assert_eq!(a.version(held.displaced.unwrap(), Side::After), "the editor's save");
        assert_no_litter(&world);
    }
}

#[test]
fn a_second_save_is_kept_although_the_writer_fails_while_it_exchanges_back() {
    for action in [Action::Kill, Action::Fail(IO_ERROR)] {
        let mut world = World::started();
        let (mut a, mutation) = (world.agent("a"), Mutation::new(&world, Kind::Replace));
        ["switch", "check"].into_iter().for_each(|step| world.arm(step, Action::Pause));
        world.arm("taken_back", action);
        let sent = mutation.send(&mut a);
        world.await_pause("switch");
        world.put("x", "first save");
        world.disarm("switch");
        world.await_pause("check");
        world.put("x", "second save");
        // The writer may die before it answers.
        let _disarming = a.send(Disarm { step: "check".into() }, &[]);
        if matches!(action, Action::Kill) {
            world.await_exit();
        } else {
            refused(sent.receive(&mut a), Code::OutcomeUnknown);
            world.stop();
        }
        let (mut a, held) = held(&mut world, &mutation);
        assert_eq!(world.read("x").unwrap(), "first save");
        assert_eq!(a.version(held.displaced.unwrap(), Side::After), "second save");
    }
}
