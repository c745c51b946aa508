//! One outcome for each operation id, however often it is sent or asked about.

use shoal_tests::{Agent, World, refused};
use shoal_wire::failpoints::Action;
use shoal_wire::files::{Committed, ListOperations, Outcome, Publish, Settle};
use shoal_wire::{Code, Hash};

use crate::committed;

#[test]
fn a_repeat_gets_the_first_result_even_after_a_restart_and_later_changes() {
    let mut world = World::started();
    world.put("x", "old");
    let mut a = world.agent("a");
    let publish = Publish { fence: Some(a.claim(&["x"])), ..a.replacement("x", Some("old"), "new") };
    let first = committed(a.publish(publish.clone(), "new"));
    assert_eq!(committed(a.publish(publish.clone(), "new")), first);

    world.kill();
    world.start();
    let mut a = world.agent("a");
    world.agent("b").write("x", "old");
    assert_eq!(committed(a.publish(publish.clone(), "new")), first);
    assert_eq!(committed(a.publish(Publish { fence: None, ..publish.clone() }, "new")), first);
    assert_eq!(a.settle(&publish.operation), Outcome::Committed(first.clone()));
    refused(a.publish(publish.clone(), "NEW"), Code::IdempotencyConflict);
    assert_eq!((world.read("x").unwrap(), a.changes("x").len(), world.names().len()), ("old".into(), 2, 1));

    let listed = a.call(ListOperations { session: "a".into(), call: publish.operation.call }).unwrap();
    let listed: Vec<_> = listed.into_iter().map(|operation| (operation.path, operation.outcome)).collect();
    assert_eq!(listed, [(Some(publish.path), Outcome::Committed(first))]);
}

#[test]
fn settling_waits_for_a_write_whose_connection_broke() {
    let world = World::started();
    let mut a = world.agent("a");
    let publish = a.replacement("x", None, "new");
    world.arm("switch", Action::Pause);
    let _lost = a.send(publish.clone(), b"new");
    world.await_pause("switch");
    a.hang_up();

    let mut a = world.agent("a");
    world.arm("wait_for_turn", Action::Pause);
    let asked = a.send(Settle { session: "a".into(), operation: publish.operation }, &[]);
    world.await_pause("wait_for_turn");
    world.disarm("switch");
    assert!(matches!(a.receive(asked).unwrap().0, Outcome::Committed(_)));
    assert_eq!(world.read("x").unwrap(), "new");
}

#[test]
fn an_operation_settled_before_it_arrives_never_runs() {
    let world = World::started();
    let mut a = world.agent("a");
    let publish = a.replacement("x", None, "late");
    assert_eq!(a.settle(&publish.operation), Outcome::Aborted);
    refused(a.publish(publish.clone(), "late"), Code::OperationAborted);
    assert!(world.names().is_empty());
    committed(a.publish(Publish { operation: Agent::fresh_operation(), ..publish }, "late"));
}

#[test]
fn writing_the_same_bytes_is_no_change() {
    let world = World::started();
    world.put("x", "same");
    let mut a = world.agent("a");
    let unchanged = Committed { change: None, hash: Some(Hash::of(b"same")) };
    assert_eq!(committed(a.try_write("x", Some("same"), "same")), unchanged);
    assert!(a.events("x").is_empty());
}
