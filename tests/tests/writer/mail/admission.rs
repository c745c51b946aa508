use shoal_tests::{World, refused};
use shoal_wire::Code;
use shoal_wire::failpoints::Action;
use shoal_wire::feed::{Filter, Follow};
use shoal_wire::mail::{Delivery, Fate, Handle, Handling};

use super::{DAY_MS, Mailer, receipt, texts};

#[test]
fn a_replaced_run_confirms_nothing_and_the_new_one_misses_nothing() {
    let world = World::started();
    let [mut a, mut old] = ["a", "b"].map(|id| world.agent(id));
    let id = a.mail("b", "hello");
    assert_eq!(texts(&old.fetch(100)), ["hello"]);
    assert_eq!(a.delivery(&id), Delivery::Reconciling);

    let mut new = world.agent("b");
    refused(old.confirm(&[receipt(&id, 0..5)]), Code::StaleInstance);
    assert!(new.reconcile(&[]).queue.waiting);
    assert_eq!(a.delivery(&id), Delivery::Queued);
    assert_eq!(texts(&new.admit()), ["hello"]);
    assert_eq!(a.delivery(&id), Delivery::Delivered);
}

#[test]
fn only_the_parts_in_the_log_count_and_nothing_jumps_a_gap() {
    let mut world = World::started();
    let [mut a, mut b] = ["a", "b"].map(|id| world.agent(id));
    let (long, later) = (a.mail("b", "0123456789"), a.mail("b", "later"));
    assert_eq!(texts(&b.fetch(4)), ["0123"]);
    b.confirm(&[receipt(&long, 0..4), receipt(&long, 8..10)]).unwrap();
    a.confirm(&[receipt(&later, 0..5)]).unwrap();
    assert_eq!(texts(&b.fetch(3)), ["456"]);

    world.kill();
    world.start();
    let [mut a, mut b] = ["a", "b"].map(|id| world.agent(id));
    b.reconcile(&[receipt(&long, 0..4), receipt(&long, 4..7)]);
    assert_eq!(a.delivery(&long), Delivery::Queued);
    assert_eq!(texts(&b.admit()), ["789", "later"]);
    assert_eq!(a.delivery(&long), Delivery::Delivered);
    assert!(b.admit().is_empty());

    // The log is put back from a copy that ends after the first part.
    let mut b = world.agent("b");
    b.reconcile(&[receipt(&long, 0..4)]);
    assert_eq!(texts(&b.admit()), ["456789", "later"]);
}

#[test]
fn pruning_keeps_what_is_owed_and_every_key_and_outdates_old_cursors() {
    let world = World::configured("history_days = 1");
    let [mut a, mut b] = ["a", "b"].map(|id| world.agent(id));
    let mut follow = Follow { viewer: a.viewer(), filter: Filter::default(), cursor: None };
    follow.cursor = Some(a.call(follow.clone()).unwrap().cursor);
    let letter = a.letter("b", "done with");
    let done = a.call(letter.clone()).unwrap().remove(0).message;
    let open = a.mail("b", "open");
    b.admit();
    b.call(Handle {
        session: "b".into(),
        message: open.clone(),
        handling: Handling::Acknowledged,
        resolution: None,
    })
    .unwrap();
    b.hang_up();
    a.mail("b", "waiting");

    world.arm("prune", Action::Pause);
    world.advance_clock(0, 2 * DAY_MS);
    a.mail("cli", "sets pruning off");
    world.await_pause("prune");
    world.arm("pruned", Action::Pause);
    world.disarm("prune");
    world.await_pause("pruned");

    refused(a.look_at(&done), Code::SessionNotFound);
    assert_eq!(a.call(letter).unwrap()[0].fate, Fate::Repeated);
    refused(a.call(follow.clone()), Code::ResyncRequired);
    follow.cursor = Some(super::feed::snapshot(&mut a, None, 200).unwrap().cursor);
    a.call(follow).unwrap();

    let mut b = world.agent("b");
    assert_eq!(b.reconcile(&[receipt(&done, 0..9), receipt(&open, 0..4)]).lost, 0);
    assert_eq!(b.look_at(&open).unwrap().text, "open");
    assert_eq!(texts(&b.admit()), ["waiting"]);
    assert_eq!(world.agent("b").reconcile(&[]).lost, 1, "what cannot be put back is reported");
}
