//! The log, stored versions, and their limits.

use std::fs;
use std::path::PathBuf;

use shoal_tests::system::IO_ERROR;
use shoal_tests::{Agent, World, refused, text};
use shoal_wire::failpoints::Action;
use shoal_wire::files::{Publication, Publish};
use shoal_wire::history::{Forget, Log, Page, ReadChange, Side};
use shoal_wire::sessions::{Attach, DescribeProject, Detach, SessionKind};
use shoal_wire::{Code, Splice};

use crate::committed;

fn copies(world: &World) -> Vec<PathBuf> {
    let entries = fs::read_dir(world.state.join("versions")).into_iter().flatten();
    entries.map(|entry| entry.unwrap().path()).collect()
}

fn state_files(world: &World) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(&world.state).unwrap().map(|entry| entry.unwrap().path()).chain(copies(world))
}

fn state_bytes(world: &World) -> u64 {
    state_files(world).map(|path| path.metadata().unwrap().len()).sum()
}

fn noise(random: &mut fastrand::Rng, length: usize) -> String {
    std::iter::repeat_with(|| random.alphanumeric()).take(length).collect()
}

fn is_kept(agent: &mut Agent, change: u64) -> bool {
    [Side::Before, Side::After].into_iter().all(|side| agent.call(ReadChange { change, side }).is_ok())
}

#[test]
fn a_large_file_that_others_changed_is_sent_and_stored_as_edits() {
    let mut world = World::started();
    let first = noise(&mut fastrand::Rng::with_seed(3), 1 << 20);
    let mut a = world.agent("a");
    a.write("x", &first);
    let splices = vec![Splice { at: 900_000, removed: 7, inserted: 4 }];
    let by_peer = Publish { splices, ..a.replacement("x", Some(&first), "") };
    committed(a.publish(by_peer, "peer"));
    let current = format!("outside{}", &world.read("x").unwrap()[3..]);
    world.put("x", &current);

    let mut stale = |takes_splices| {
        let publish = Publish { takes_splices, ..a.replacement("x", Some(&first), "") };
        let (Publication::Stale(state), tail) = a.exchange(publish, &[]).unwrap() else {
            panic!("it landed")
        };
        (state.splices, tail)
    };
    let (splices, tail) = stale(true);
    assert_eq!(tail, b"outsidepeer");
    assert!(
        Splice::pieces(&splices.unwrap(), first.as_bytes(), &tail).unwrap().concat() == current.as_bytes()
    );
    assert!(stale(false) == (None, current.clone().into_bytes()));

    let splices = vec![Splice { at: 0, removed: 0, inserted: 4 }];
    let last = Publish { splices, ..a.replacement("x", Some(&current), "") };
    let last = committed(a.publish(last, "last")).change.unwrap();
    assert!(a.version(last, Side::Before) == current);
    world.stop();
    assert!(state_bytes(&world) < 2 << 20, "{} bytes", state_bytes(&world));
}

#[test]
fn every_version_can_be_read_back_and_edits_are_stored_small() {
    let mut random = fastrand::Rng::with_seed(7);
    let mut world = World::started();
    let mut a = world.agent("a");
    let mut versions = vec![noise(&mut random, 300_000)];
    world.put("x", &versions[0]);
    let mut changes = Vec::new();
    // More than one chain holds, so a second base is stored on the way.
    for round in 0..520 {
        let old = versions.last().unwrap();
        let mut splice =
            |at| Splice { at: at + random.usize(..9_000), removed: random.usize(..9), inserted: 4 };
        let splices: Vec<_> = [0, 20_000][..1 + round % 2].iter().map(|at| splice(*at)).collect();
        let tail = format!("{round:04}").repeat(splices.len());
        let new = Splice::pieces(&splices, old.as_bytes(), tail.as_bytes()).unwrap().concat();
        let publish = Publish { splices, ..a.replacement("x", Some(old), "") };
        changes.push(committed(a.publish(publish, &tail)).change.unwrap());
        versions.push(String::from_utf8(new).unwrap());
    }
    assert!(world.read("x").as_ref() == versions.last());
    world.stop();
    assert!(state_bytes(&world) < 2 << 20, "{}", state_bytes(&world));

    world.start();
    let mut a = world.agent("a");
    for at in [0, 1, 2, 499, 500, 501, 519] {
        assert!(a.version(changes[at], Side::Before) == versions[at], "before {at}");
        assert!(a.version(changes[at], Side::After) == versions[at + 1], "after {at}");
    }
}

#[test]
fn an_outside_version_is_kept_when_a_write_displaces_it() {
    let world = World::started();
    let mut a = world.agent("a");
    let first = a.write("x", "from a");
    world.put("x", "outside");
    a.write("x", "again");
    let (author, outside) = a.changes("x").remove(1);
    assert_eq!((author, outside.affected[0].change), (None, first));
    assert_eq!([Side::Before, Side::After].map(|side| a.version(outside.id, side)), ["from a", "outside"]);
}

#[test]
fn the_log_pages_both_ways_and_filters() {
    let world = World::started();
    let (mut a, mut b) = (world.agent("a"), world.agent("b"));
    world.put("../elsewhere/x", "");
    a.write("src/x", "1");
    b.write("src/x", "2");
    a.claim(&["src/y"]);
    b.write("src.txt", "3");
    world.agent_in("c", &world.root.join("elsewhere")).write("x", "another project's");
    a.write("src/y", "4");

    let all = Log { directory: text(&world.project), limit: 2, ..Log::default() };
    let mut ids = |log: Log| {
        let (mut ids, mut next) = (Vec::new(), Some(log.page));
        while let Some(page) = next {
            let reply = b.call(Log { page, ..log.clone() }).unwrap();
            ids.extend(reply.events.iter().map(|event| event.id));
            next = reply.next;
        }
        ids
    };
    // The log leaves out the events of sessions' states, which here are 1, 2, 7 and perhaps 9.
    let [last, 6, 5, 4, 3] = ids(all.clone())[..] else { panic!("{:?}", ids(all)) };
    assert_eq!(ids(Log { page: Page::After(3), ..all.clone() }), [4, 5, 6, last]);
    assert_eq!(ids(Log { path: Some(a.path("src")), ..all.clone() }), [last, 5, 4, 3]);
    assert_eq!(ids(Log { session: Some("a".into()), changes_only: true, ..all.clone() }), [last, 3]);
    assert_eq!(ids(Log { path: Some(a.path("src/x")), session: Some("b".into()), ..all.clone() }), [4]);
    refused(a.call(Log { limit: 0, ..all }), Code::InvalidArgument);
    refused(a.call(ReadChange { change: u64::MAX, side: Side::After }), Code::InvalidArgument);
}

/// Makes pruning due by moving the wall clock, and waits for it.
fn prune_after(world: &World, agent: &mut Agent, hours: i64) {
    world.arm("prune", Action::Pause);
    world.advance_clock(0, hours * 3_600_000);
    agent.write("trigger", &format!("{hours}"));
    world.await_pause("prune");
    world.arm("pruned", Action::Pause);
    world.disarm("prune");
    world.await_pause("pruned");
}

#[test]
fn old_history_goes_and_newer_versions_built_on_it_stay_whole() {
    let mut world = World::configured("history_days = 2");
    let mut a = world.agent("a");
    let gone = a.write("large", &"x".repeat(3 << 20));
    let old = a.write("x", "one");
    prune_after(&world, &mut a, 30);
    let young = a.write("x", "two");
    assert!(is_kept(&mut a, gone));
    prune_after(&world, &mut a, 31);
    assert_eq!([gone, old, young].map(|change| is_kept(&mut a, change)), [false, false, true]);
    world.stop();
    assert!(state_bytes(&world) < 1 << 20);
}

#[test]
fn versions_that_a_kill_during_pruning_left_go_at_a_later_pruning() {
    let mut world = World::configured("history_days = 2");
    let mut a = world.agent("a");
    a.write("large", &"x".repeat(3 << 20));
    world.arm("prune.collecting", Action::Pause);
    world.advance_clock(0, 72 * 3_600_000);
    a.write("trigger", "");
    world.await_pause("prune.collecting");
    world.kill();
    world.start();
    prune_after(&world, &mut world.agent("b"), 144);
    world.stop();
    assert!(state_bytes(&world) < 1 << 20);
}

#[test]
fn a_passing_session_is_dropped_with_its_history() {
    let world = World::configured("history_days = 2");
    let attach = |id: &str, kind| {
        Agent::attach(world.client(), Attach { kind, ..Agent::attachment(id, &world.project) }).unwrap()
    };
    let work_and_leave = |id: &str, kind| {
        let mut agent = attach(id, kind);
        agent.write(id, "work");
        agent.call(Detach { session: id.into() }).unwrap();
    };
    let mut live = attach("live", SessionKind::Local);
    let _quiet = attach("quiet", SessionKind::Peer);
    work_and_leave("old command", SessionKind::Local);
    work_and_leave("old peer", SessionKind::Peer);
    work_and_leave("stored", SessionKind::Dsh);
    prune_after(&world, &mut live, 30);
    work_and_leave("young peer", SessionKind::Peer);
    prune_after(&world, &mut live, 31);

    let sessions = live.call(DescribeProject { directory: text(&world.project) }).unwrap().sessions;
    let ids: Vec<_> = sessions.iter().map(|session| session.id.as_str()).collect();
    assert_eq!(ids, ["live", "quiet", "young peer", "stored"]);
    assert_eq!(attach("quiet", SessionKind::Peer).attached.incarnation, 2);
    assert_eq!(attach("old command", SessionKind::Local).attached.incarnation, 1);
}

#[test]
fn a_run_that_was_pruned_while_it_was_cut_off_goes_on() {
    let mut world = World::configured("history_days = 2");
    let attachment = Attach { kind: SessionKind::Peer, ..Agent::attachment("quiet", &world.project) };
    let runs = [(); 2].map(|()| Agent::attach(world.client(), attachment.clone()).unwrap());
    let [replaced, current] =
        runs.map(|run| Attach { incarnation: Some(run.attached.incarnation), ..attachment.clone() });
    world.kill();
    world.start();
    let mut other = world.agent("other");
    prune_after(&world, &mut other, 72);
    assert_eq!(other.call(DescribeProject { directory: text(&world.project) }).unwrap().sessions.len(), 1);
    Agent::attach(world.client(), current).unwrap().write("x", "still here");
    refused(world.client().call(replaced), Code::StaleInstance);
}

#[test]
fn past_the_size_limit_the_largest_file_gives_way_but_no_sessions_newest_change() {
    let mut random = fastrand::Rng::with_seed(11);
    let mut world = World::configured("history_limit_bytes = 1_000_000");
    let (mut a, mut b) = (world.agent("a"), world.agent("b"));
    let small = ["1", "2", "3"].map(|content| a.write("small", content));
    let bs_newest = b.write("large", &noise(&mut random, 50_000));
    let by_a: Vec<_> = (0..80).map(|_| a.write("large", &noise(&mut random, 50_000))).collect();
    prune_after(&world, &mut a, 2);
    assert!(!is_kept(&mut a, by_a[0]));
    assert!(small.into_iter().chain([bs_newest, by_a[79]]).all(|change| is_kept(&mut a, change)));
    world.stop();
    assert!(state_bytes(&world) < 1_250_000, "{}", state_bytes(&world));
}

#[test]
fn forgetting_erases_a_files_content_from_the_state_directory() {
    let mut world = World::started();
    let mut a = world.agent("a");
    let other = a.write("secrets.txt", "unrelated");
    a.write("secrets/key", &"hunter2 ".repeat(2_000));
    a.write("secrets/large", &"hunter2 ".repeat(100_000));
    fs::create_dir(world.state.join("versions/.snapshots")).unwrap();
    let last = a.write("secrets/key", "hunter2");
    let holds_secret = |world: &World| {
        let mut files = state_files(world).filter_map(|path| fs::read(path).ok());
        files.any(|bytes| bytes.windows(7).any(|window| window == b"hunter2"))
    };
    assert!(holds_secret(&world));
    let path = a.path("secrets");
    assert_eq!(a.call(Forget { path }).unwrap(), 3);
    assert!(!holds_secret(&world));
    assert!(a.events("secrets").is_empty() && is_kept(&mut a, other));
    world.kill();
    world.start();
    assert!(world.agent("a").write("x", "ids are not reused") > last);
}

#[test]
fn large_copies_count_against_the_size_limit() {
    let mut random = fastrand::Rng::with_seed(5);
    let mut world = World::configured("history_limit_bytes = 4_000_000");
    let mut a = world.agent("a");
    let changes: Vec<_> = (0..12).map(|_| a.write("large", &noise(&mut random, 600_000))).collect();
    prune_after(&world, &mut a, 2);
    assert_eq!([changes[0], changes[11]].map(|change| is_kept(&mut a, change)), [false, true]);
    world.stop();
    assert!(state_bytes(&world) < 4_000_000, "{}", state_bytes(&world));
}

#[test]
fn a_copy_whose_change_never_committed_is_swept_away() {
    let mut world = World::started();
    let mut a = world.agent("a");
    let kept = a.write("kept", &"k".repeat(1 << 20));
    // Waits for the records of that write.
    a.events("kept");
    world.arm("store.commit", Action::Fail(IO_ERROR));
    refused(a.try_write("x", None, &"x".repeat(1 << 20)), Code::StorageError);
    assert_eq!(copies(&world).len(), 2);
    world.kill();
    world.start_armed(&[("pruned", Action::Pause)]);
    world.await_pause("pruned");
    assert!(copies(&world).len() == 1 && is_kept(&mut world.agent("a"), kept));
}

#[test]
fn after_someone_removes_the_copies_new_changes_are_kept_whole_again() {
    let mut world = World::started();
    let mut a = world.agent("a");
    let body = "x".repeat(1 << 20);
    a.write("x", &body);
    let append = |a: &mut Agent, old: &str| {
        let splices = vec![Splice { at: old.len(), removed: 0, inserted: 1 }];
        let publish = Publish { splices, ..a.replacement("x", Some(old), "") };
        committed(a.publish(publish, "!")).change.unwrap()
    };
    append(&mut a, &body);
    world.stop();
    fs::remove_dir_all(world.state.join("versions")).unwrap();
    world.start_armed(&[("pruned", Action::Pause)]);
    world.await_pause("pruned");
    let mut a = world.agent("a");
    let change = append(&mut a, &format!("{body}!"));
    assert!(is_kept(&mut a, change));
}
