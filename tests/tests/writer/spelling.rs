//! Filesystems on which one file has many spellings.

use shoal_tests::{Agent, World, refused, text};
use shoal_wire::Code;
use shoal_wire::claims::{Claimed, Release};

use crate::races::write_until;
use crate::stale;

#[test]
fn one_directory_is_one_workspace_in_any_letter_case() {
    let world = World::started();
    let (mut a, mut b) = (world.agent("a"), world.agent_in("b", &world.root.join("PROJECT")));
    assert_eq!(
        (&a.attached.workspace, &b.attached.workspace.root),
        (&b.attached.workspace, &text(&world.project))
    );
    a.write("Notes.txt", "one");
    b.write("NOTES.TXT", "two");
    assert_eq!(a.changes("notes.txt").len(), 2);
    a.claim(&["notes.TXT"]);
    refused(b.try_write("NOTES.txt", Some("two"), "no"), Code::FileBusy);
    assert_eq!(world.names(), ["Notes.txt"]);
}

#[test]
fn a_claim_on_what_does_not_exist_yet_covers_every_spelling() {
    let world = World::started();
    let (mut a, mut b) = (world.agent("a"), world.agent("b"));
    a.claim(&["New/Café.txt", "later"]);
    for path in ["new/CAFÉ.TXT", "NEW/cafe\u{301}.txt", "LATER/x"] {
        refused(b.try_write(path, None, "no"), Code::FileBusy);
    }
    assert!(matches!(b.try_claim(&["nEW"]), Claimed::Busy(_)));
    world.put("Later/x", "a shell made it");
    refused(b.try_write("later/x", Some("a shell made it"), "no"), Code::FileBusy);

    let paths = Some(vec![a.path("NEW")]);
    let release = Release { session: "a".into(), operation: Agent::fresh_operation(), paths };
    assert_eq!(a.call(release).unwrap().len(), 1);
    b.write("new/café.txt", "free now");
}

#[test]
fn two_spellings_of_a_new_file_take_turns() {
    let world = World::started();
    let (mut a, mut b) = (world.agent("a"), world.agent("b"));
    let first = write_until(&world, "switch", &mut a, "readme", "from a");
    let second = write_until(&world, "wait_for_turn", &mut b, "README", "from b");
    world.disarm("switch");
    a.receive(first).unwrap();
    assert_eq!(stale(b.receive(second)).1, "from a");
    assert_eq!(world.names(), ["readme"]);
}

#[test]
fn no_spelling_leads_into_the_state_directory_or_renames_a_file_onto_itself() {
    let world = World::started();
    let mut a = world.agent_in("a", &world.root);
    refused(a.try_write("STATE/config.toml", None, "no"), Code::PathNotAllowed);
    a.write("x", "text");
    let rename = a.renaming("x", "X", "text");
    refused(a.call(rename), Code::InvalidArgument);
}
