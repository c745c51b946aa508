//! Noticing what shells and editors do to live sessions' work.

use std::fs;

use shoal_tests::{Agent, World, git};
use shoal_wire::claims::BreakClaim;
use shoal_wire::history::Side;
use shoal_wire::play::{ListPlay, Survey, Surveyed};
use shoal_wire::sessions::{Attach, SessionState};

use crate::identity::repository;

fn survey(agent: &mut Agent, since: Option<u64>) -> Surveyed {
    let session = agent.id.clone();
    agent.call(Survey { session, since }).unwrap()
}

#[test]
#[cfg_attr(feature = "wine", ignore = "Wine has no Git")]
fn a_survey_keeps_what_a_shell_did_and_tells_both_sides() {
    let world = World::started();
    repository(&world);
    let (mut a, mut b) = (world.agent("a"), world.agent("b"));
    let (edit, creation) = (a.write("a.txt", "a's work"), a.write("new.txt", "a's file"));
    let (a_since, b_since) = (survey(&mut a, None).newest_event, survey(&mut b, None).newest_event);

    git(&world.project, &["reset", "-q", "--hard"]);
    git(&world.project, &["clean", "-qf"]);
    git(&world.project, &["switch", "-qc", "topic/next"]);
    world.put("unrelated", "not in play");
    let seen = survey(&mut b, Some(b_since));
    assert_eq!(seen.branch.as_deref(), Some("topic/next"));
    let mut lost: Vec<_> =
        seen.outside.iter().map(|it| (it.affected[0].change, it.after.is_some())).collect();
    lost.sort();
    assert_eq!(lost, [(edit, true), (creation, false)]);
    assert_eq!(survey(&mut a, Some(a_since)).outside, seen.outside);
    assert!(survey(&mut a, Some(seen.newest_event)).outside.is_empty());

    let (author, reset) = a.changes("a.txt").pop().unwrap();
    assert_eq!(author, None);
    assert_eq!([Side::Before, Side::After].map(|side| a.version(reset.id, side)), ["a's work", "one\n"]);
}

#[test]
fn a_survey_sees_a_change_that_keeps_size_and_time_and_ignores_a_mere_touch() {
    let world = World::started();
    let mut a = world.agent("a");
    a.write("x", "aaaa");
    let modified = world.project.join("x").metadata().unwrap().modified().unwrap();
    for (content, changes) in [("aaaa", 0), ("bbbb", 1), ("cccc", 1), ("cccc", 0)] {
        world.put("x", content);
        fs::File::options()
            .write(true)
            .open(world.project.join("x"))
            .unwrap()
            .set_modified(modified)
            .unwrap();
        assert_eq!(survey(&mut a, None).outside.len(), changes, "{content}");
    }
}

#[test]
fn files_stay_in_play_across_a_restart_until_their_session_is_released_or_gone() {
    let mut world = World::started();
    world.agent("a").write("x", "work");
    world.stop();
    world.put("x", "while no writer ran");
    world.start();
    let mut b = world.agent("b");
    assert!(survey(&mut b, None).outside.is_empty());
    let _a = world.agent("a");
    assert_eq!(survey(&mut b, None).outside[0].affected[0].author.session, "a");

    b.call(BreakClaim::Session("a".into())).unwrap();
    world.put("x", "released");
    assert!(survey(&mut b, None).outside.is_empty());
    let _resumed = world.agent("a");
    assert!(survey(&mut b, None).outside.is_empty());
}

#[test]
#[cfg_attr(feature = "wine", ignore = "Wine has no Git")]
fn the_list_of_peers_work_knows_what_git_has() {
    let world = World::started();
    repository(&world);
    world.put(".git/info/exclude", "*.log\n");
    let (mut a, mut b) = (world.agent("a"), world.agent("b"));
    let attach = Attach { parent: Some("b".into()), ..Agent::attachment("child", &world.project) };
    let mut child = Agent::attach(world.client(), attach).unwrap();
    child.write("childs", "b's own family");
    b.write("own", "b's own");
    ["a.txt", "src/new", "out.log"].into_iter().for_each(|path| _ = a.write(path, "work"));
    a.report(SessionState::Running);

    let mut flags = || {
        let listed = b.call(ListPlay { session: "b".into() }).unwrap();
        assert!(listed.iter().all(|file| file.running && file.work.author.session == "a"));
        listed.iter().rev().map(|file| (file.committed, file.tracked, file.ignored)).collect::<Vec<_>>()
    };
    assert_eq!(flags(), [(false, true, false), (false, false, false), (false, false, true)]);
    git(&world.project, &["add", "a.txt", "src"]);
    assert_eq!(flags()[..2], [(false, true, false); 2]);
    git(&world.project, &["commit", "-qm", "a's work"]);
    assert_eq!(flags()[..2], [(true, true, false); 2]);
    git(&world.project, &["reset", "-q", "--soft", "HEAD~"]);
    git(&world.project, &["switch", "-qc", "again"]);
    assert_eq!(flags()[..2], [(false, true, false); 2]);
    git(&world.project, &["commit", "-qm", "a's work, again"]);
    assert_eq!(flags()[..2], [(true, true, false); 2]);
}
