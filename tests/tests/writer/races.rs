//! Sessions and outside programs at one file at the same moment.

use shoal_tests::{Agent, Sent, World, git, refused};
use shoal_wire::failpoints::Action;
use shoal_wire::files::{Inspect, Outcome, PassTurn, Publication, Publish};
use shoal_wire::history::Side;
use shoal_wire::{Code, Hash};

use crate::{committed, stale};

/// Sends a write, and returns once it has reached the step.
pub fn write_until(world: &World, step: &str, agent: &mut Agent, path: &str, new: &str) -> Sent<Publish> {
    world.arm(step, Action::Pause);
    let publish = agent.replacement(path, world.read(path).as_deref(), new);
    let sent = agent.send(publish, new.as_bytes());
    world.await_pause(step);
    sent
}

#[test]
fn a_stalled_write_holds_up_its_own_file_only() {
    for step in ["stage", "sync_file", "switch", "sync_directory", "record"] {
        let world = World::started();
        let (mut a, mut b) = (world.agent("a"), world.agent("b"));
        world.put("x", "old");
        let stalled = write_until(&world, step, &mut a, "x", "from a");
        world.arm("wait_for_turn", Action::Pause);
        let publish = b.replacement("x", Some("from a"), "from b");
        let waiting = b.send(publish, b"from b");
        world.await_pause("wait_for_turn");
        b.write("y", "not held up");
        assert!(!b.has_answer(&waiting), "{step}");

        world.disarm(step);
        a.receive(stalled).unwrap();
        committed(b.receive(waiting).map(|(publication, _)| publication));
        let authors: Vec<_> = b.changes("x").into_iter().map(|(author, _)| author.unwrap()).collect();
        assert_eq!(authors, ["a", "b"]);
    }
}

#[test]
fn the_wait_for_a_turn_is_bounded_and_can_be_cancelled() {
    let world = World::started();
    let (mut a, mut b) = (world.agent("a"), world.agent("b"));
    let stalled = write_until(&world, "switch", &mut a, "x", "from a");
    let too_long = write_until(&world, "wait_for_turn", &mut b, "x", "from b");
    world.advance_clock(11_000, 0);
    refused(b.receive(too_long), Code::FileBusy);

    let publish = b.replacement("x", Some("from a"), "from b");
    let cancelled = b.send(publish.clone(), b"from b");
    assert_eq!(b.settle(&publish.operation), Outcome::Aborted);
    world.disarm("switch");
    a.receive(stalled).unwrap();
    refused(b.receive(cancelled), Code::OperationAborted);
    assert_eq!(world.read("x").unwrap(), "from a");
}

#[test]
fn of_two_creations_one_wins_and_the_other_is_told_who() {
    let world = World::started();
    let (mut a, mut b) = (world.agent("a"), world.agent("b"));
    let first = write_until(&world, "switch", &mut a, "x", "from a");
    let second = write_until(&world, "wait_for_turn", &mut b, "x", "from b");
    world.disarm("switch");
    a.receive(first).unwrap();
    let (state, bytes) = stale(b.receive(second));
    assert_eq!((state.hash, bytes.as_str()), (Some(Hash::of(b"from a")), "from a"));
    assert_eq!(state.recent[0].author.title.as_deref(), Some("Title of a"));
}

#[test]
fn a_session_told_stale_goes_next_until_it_passes() {
    let world = World::started();
    let (mut a, mut b) = (world.agent("a"), world.agent("b"));
    world.put("x", "old");
    world.arm("keep_turn", Action::Last(60_000));
    a.try_write("x", Some("older"), "no").unwrap();
    let overtaking = write_until(&world, "wait_for_turn", &mut b, "x", "from b");
    a.write("x", "from a");
    stale(b.receive(overtaking));

    let waiting = write_until(&world, "wait_for_turn", &mut a, "x", "again");
    b.call(PassTurn { session: "b".into(), path: a.path("x") }).unwrap();
    committed(a.receive(waiting).map(|(publication, _)| publication));
}

#[test]
fn an_editors_save_at_any_step_is_never_lost() {
    for step in ["stage", "sync_file", "journaled", "switch"] {
        for save in [World::put, World::save] {
            for old in [Some("old"), None] {
                let world = World::started();
                let mut a = world.agent("a");
                old.into_iter().for_each(|old| _ = a.write("x", old));
                let sent = write_until(&world, step, &mut a, "x", "new");
                save(&world, "x", "SAV");
                world.disarm(step);
                assert_eq!(stale(a.receive(sent)).1, "SAV", "{step}");
                assert_eq!((world.read("x").unwrap(), world.names().len()), ("SAV".into(), 1));
            }
        }
    }
}

#[test]
fn a_save_of_a_large_file_that_differs_in_its_last_byte_is_kept() {
    let world = World::started();
    let mut a = world.agent("a");
    let body = "0123456789".repeat(120_000);
    a.write("x", &format!("{body}a"));
    assert!(world.read("x").unwrap() == format!("{body}a"));
    let sent = write_until(&world, "switch", &mut a, "x", &format!("{body}b"));
    world.put("x", &format!("{body}c"));
    world.disarm("switch");
    stale(a.receive(sent));
    assert!(world.read("x").unwrap() == format!("{body}c"));
}

#[test]
fn two_saves_during_one_write_are_both_kept() {
    for save in [World::put, World::save] {
        let world = World::started();
        let mut a = world.agent("a");
        world.put("x", "old");
        let publish = a.replacement("x", Some("old"), "new");
        world.arm("switch", Action::Pause);
        world.arm("take_back", Action::Pause);
        let sent = a.send(publish.clone(), b"new");
        for (step, content) in [("switch", "first save"), ("take_back", "second save")] {
            world.await_pause(step);
            save(&world, "x", content);
            world.disarm(step);
        }
        refused(a.receive(sent), Code::OutcomeUnknown);
        assert!(matches!(a.settle(&publish.operation), Outcome::NeedsRecovery { .. }));
        assert_eq!(world.read("x").unwrap(), "second save");
        let (author, displaced) = a.changes("x").remove(0);
        assert_eq!((author, a.version(displaced.id, Side::After)), (None, "first save".into()));
    }
}

#[cfg(unix)] // Every filesystem of Windows' has a rename that cannot overwrite.
#[test]
fn without_an_exchange_writes_work_and_still_notice_a_save() {
    let world = World::started();
    let mut a = world.agent("a");
    world.arm("rename_with_flags", Action::Fail(libc::EINVAL));
    a.write("x", "one");
    a.write("x", "two");
    let sent = write_until(&world, "switch", &mut a, "x", "three");
    world.save("x", "saved");
    world.disarm("switch");
    stale(a.receive(sent));
    let rename = a.renaming("x", "y", "saved");
    refused(a.call(rename), Code::UnsupportedAtomicOperation);
    assert_eq!((world.names(), world.read("x").unwrap()), (vec!["x".into()], "saved".into()));
}

#[cfg(unix)] // Windows lets nobody move a directory while a file in it is open.
#[test]
fn a_write_never_follows_a_swapped_directory() {
    use std::fs;
    use std::os::unix::fs::symlink;
    let world = World::started();
    let mut a = world.agent("a");
    world.put("src/x", "old");
    world.put("../outside/x", "old");
    let sent = write_until(&world, "journaled", &mut a, "src/x", "new");
    fs::rename(world.project.join("src"), world.project.join("moved")).unwrap();
    symlink(world.root.join("outside"), world.project.join("src")).unwrap();
    world.disarm("journaled");
    refused(a.receive(sent), Code::PathNotAllowed);

    let fence = Some(a.claim(&["moved/x"]));
    fs::rename(world.project.join("moved"), world.project.join("away")).unwrap();
    world.put("moved/x", "old");
    let publish = Publish { fence, ..a.replacement("moved/x", Some("old"), "new") };
    refused(a.publish(publish, "new"), Code::StaleFencingToken);
    for path in ["../outside/x", "moved/x", "away/x"] {
        assert_eq!(world.read(path).unwrap(), "old");
    }
}

#[test]
fn contending_sessions_lose_no_update() {
    let world = World::started();
    world.put("count", "");
    std::thread::scope(|scope| {
        for name in ["a", "b", "c", "d"] {
            let mut agent = world.agent(name);
            scope.spawn(move || {
                let (mut known, mut landed) = (String::new(), 0);
                while landed < 25 {
                    let new = format!("{known}{name}");
                    let publish = agent.replacement("count", Some(&known), &new);
                    match agent.exchange(publish, new.as_bytes()).unwrap() {
                        (Publication::Committed(_), _) => (known, landed) = (new, landed + 1),
                        (Publication::Stale(_), bytes) => known = String::from_utf8(bytes).unwrap(),
                    }
                }
            });
        }
    });
    let count = world.read("count").unwrap();
    assert_eq!(["a", "b", "c", "d"].map(|name| count.matches(name).count()), [25; 4]);
}

#[test]
#[cfg_attr(feature = "wine", ignore = "Wine has no Git")]
fn inspecting_gives_bytes_only_when_new_and_agrees_with_git_on_what_is_ignored() {
    let world = World::started();
    git(&world.project, &["init", "-q"]);
    world.put(".gitignore", "*.env\n!open.env\nbuild/\n");
    world.put("build/.gitignore", "!kept\n");
    world.put("sub/.gitignore", "!sub.env\n/local\n");
    world.put(".git/info/exclude", "private\n");
    let paths =
        ["a.env", "open.env", "build/kept", "sub/sub.env", "sub/local", "sub/deep/local", "private", "plain"];
    paths.iter().for_each(|path| world.put(path, "text"));
    let by_git = git(&world.project, &[&["check-ignore"], &paths[..]].concat());

    let mut a = world.agent("a");
    for path in paths {
        let inspect = |known| Inspect {
            session: "a".into(),
            path: format!("{}/{path}", world.project.display()),
            known,
        };
        let (state, bytes) = a.exchange(inspect(None), &[]).unwrap();
        assert_eq!(
            (state.ignored, &bytes[..]),
            (by_git.lines().any(|line| line == path), &b"text"[..]),
            "{path}"
        );
        assert!(a.exchange(inspect(state.hash), &[]).unwrap().1.is_empty());
    }
}
