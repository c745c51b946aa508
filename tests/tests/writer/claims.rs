//! Explicit claims: who gets them, what they keep out, and how they end.

use shoal_tests::{Agent, World, refused, text};
use shoal_wire::Code;
use shoal_wire::claims::{Blocked, BreakClaim, Claim, Claimed, Fence, ListClaims, Release, Renew};
use shoal_wire::files::Publish;
use shoal_wire::history::{ClaimEnd, EventKind};
use shoal_wire::sessions::{Attach, DescribeProject, Detach, SessionState};

use crate::committed;
use crate::races::write_until;

/// More than half of a claim's life.
const WHILE_MS: u64 = 40_000;

fn claimed(world: &World) -> Vec<String> {
    let project = world.client().call(DescribeProject { directory: text(&world.project) }).unwrap();
    let name = |path: &str| path.rsplit('/').next().unwrap().to_owned();
    project.claims.iter().map(|claim| format!("{}:{}", claim.holder.session, name(&claim.path))).collect()
}

fn releasing(agent: &Agent, paths: Option<&[&str]>) -> Release {
    let paths = paths.map(|paths| paths.iter().map(|path| agent.path(path)).collect());
    Release { session: agent.id.clone(), operation: Agent::fresh_operation(), paths }
}

fn release(agent: &mut Agent, paths: Option<&[&str]>) -> Vec<String> {
    let release = releasing(agent, paths);
    agent.call(release).unwrap()
}

fn renew(agent: &mut Agent) -> Vec<String> {
    let session = agent.id.clone();
    agent.call(Renew { session }).unwrap()
}

#[track_caller]
fn assert_fence_is_dead(agent: &mut Agent, fence: Fence) {
    let publish = Publish { fence: Some(fence), ..agent.replacement("x", None, "late") };
    refused(agent.publish(publish, "late"), Code::StaleFencingToken);
    assert!(!std::fs::exists(agent.path("x")).unwrap());
}

#[test]
fn of_two_claims_at_once_one_wins_and_both_sides_are_told() {
    let world = World::started();
    let mut agents = [world.agent("a"), world.agent("b")];
    let [first, second] = agents.each_mut().map(|agent| {
        let claim = agent.claiming(&["x"]);
        agent.send(claim, &[])
    });
    let [a, b] = &mut agents;
    let (winner, loser, busy) = match (a.receive(first).unwrap().0, b.receive(second).unwrap().0) {
        (Claimed::Granted { .. }, Claimed::Busy(busy)) => (a, b, busy),
        (Claimed::Busy(busy), Claimed::Granted { .. }) => (b, a, busy),
        both => panic!("{both:?}"),
    };
    assert_eq!(
        (&busy[0].holder.session, &busy[0].purpose),
        (&winner.id, &Some(format!("work of {}", winner.id)))
    );
    assert_eq!(refused(loser.try_write("x", None, "no"), Code::FileBusy).claim.as_deref(), Some(&busy[0]));
    let blocked: Blocked = winner.push();
    assert_eq!((blocked.peer.session, blocked.path), (loser.id.clone(), loser.path("x")));
}

#[test]
fn a_claim_is_all_or_nothing() {
    let world = World::started();
    let (mut a, mut b) = (world.agent("a"), world.agent("b"));
    a.claim(&["y"]);
    assert!(matches!(b.try_claim(&["x", "y", "z"]), Claimed::Busy(busy) if busy.len() == 1));
    let reserved = b.claiming(&["x", ".git/HEAD"]);
    refused(b.call(reserved), Code::PathNotAllowed);
    assert_eq!(claimed(&world), ["a:y"]);
}

#[test]
fn a_directory_claim_covers_new_files_and_lets_subagents_in() {
    let world = World::started();
    let (mut a, mut b) = (world.agent("a"), world.agent("b"));
    let attach = Attach { parent: Some("a".into()), ..Agent::attachment("child", &world.project) };
    let mut child = Agent::attach(world.client(), attach).unwrap();
    world.put("src/old", "old");
    let fence = Some(a.claim(&["src"]));
    refused(b.try_write("src/old", Some("old"), "no"), Code::FileBusy);
    refused(b.try_write("src/deep/new", None, "no"), Code::FileBusy);
    assert!(matches!((b.try_claim(&["src/old"]), b.try_claim(&[""])), (Claimed::Busy(_), Claimed::Busy(_))));
    b.write("src-notes", "a longer name is not below it");

    child.write("src/old", "by the child");
    let publish = Publish { fence, ..child.replacement("src/deep/new", None, "new") };
    committed(child.publish(publish, "new"));
    assert!(child.call(ListClaims { session: "child".into() }).unwrap().is_empty());
    assert_eq!(b.call(ListClaims { session: "b".into() }).unwrap()[0].path, a.path("src"));
}

#[test]
fn a_plain_write_leaves_no_claim_and_ends_none() {
    let world = World::started();
    let mut a = world.agent("a");
    a.claim(&["x"]);
    a.write("x", "claimed");
    a.write("y", "unclaimed");
    assert_eq!(claimed(&world), ["a:x"]);
    world.agent("b").write("y", "free");
}

#[test]
fn a_fence_never_works_again_and_fences_only_rise() {
    let mut world = World::started();
    let (mut a, mut b) = (world.agent("a"), world.agent("b"));
    let released = a.claim(&["x"]);
    release(&mut a, None);
    assert_fence_is_dead(&mut a, released);

    let expired = a.claim(&["x"]);
    world.advance_clock(2 * WHILE_MS, 0);
    assert!(renew(&mut a).is_empty());
    let others = b.claim(&["x"]);
    assert_fence_is_dead(&mut a, expired);
    assert_fence_is_dead(&mut a, others);

    world.kill();
    world.start();
    assert!(claimed(&world).is_empty());
    let mut a = world.agent("a");
    let fresh = a.claim(&["x"]);
    assert_fence_is_dead(&mut a, released);
    assert!(released < expired && expired < others && others < fresh);
}

#[test]
fn only_renewal_prolongs_a_claim_and_the_wall_clock_does_not_count() {
    let world = World::started();
    let (mut a, mut b) = (world.agent("a"), world.agent("b"));
    a.claim(&["x"]);
    for wall_ms in [86_400_000, -172_800_000, 0] {
        world.advance_clock(WHILE_MS, wall_ms);
        assert_eq!(renew(&mut a), [a.path("x")]);
    }
    assert!(release(&mut b, Some(&["x"])).is_empty());
    assert_eq!(claimed(&world), ["a:x"]);
    world.advance_clock(2 * WHILE_MS, -86_400_000);
    assert!(claimed(&world).is_empty());
}

#[test]
fn a_repeated_claim_or_release_gets_the_first_result_and_no_more_life() {
    let world = World::started();
    let mut a = world.agent("a");
    let claim = a.claiming(&["x"]);
    let first = a.call(claim.clone()).unwrap();
    world.advance_clock(WHILE_MS, 0);
    assert_eq!(a.call(claim.clone()).unwrap(), first);
    refused(a.call(Claim { purpose: None, ..claim }), Code::IdempotencyConflict);
    world.advance_clock(WHILE_MS, 0);
    assert!(claimed(&world).is_empty());

    a.claim(&["x", "y"]);
    let release = releasing(&a, Some(&["x"]));
    assert_eq!(a.call(release.clone()).unwrap(), [a.path("x")]);
    a.claim(&["x"]);
    assert_eq!(a.call(release).unwrap(), [a.path("x")]);
    assert_eq!(claimed(&world), ["a:x", "a:y"]);
}

#[test]
fn renewal_does_not_keep_a_standoff_alive() {
    let world = World::started();
    let (mut a, mut b) = (world.agent("a"), world.agent("b"));
    a.claim(&["x", "apart"]);
    b.claim(&["y"]);
    assert!(matches!((a.try_claim(&["y"]), b.try_claim(&["x"])), (Claimed::Busy(_), Claimed::Busy(_))));
    for _ in 0..2 {
        world.advance_clock(WHILE_MS, 0);
        renew(&mut a);
        renew(&mut b);
    }
    assert_eq!(claimed(&world), ["a:apart"]);
}

#[test]
fn a_claim_that_ends_mid_write_lets_the_next_writer_in_only_once_that_has_settled() {
    for (step, lands) in [("journaled", false), ("check", true)] {
        let world = World::started();
        let (mut a, mut b) = (world.agent("a"), world.agent("b"));
        world.put("x", "old");
        a.claim(&["x"]);
        let first = write_until(&world, step, &mut a, "x", "from a");
        world.advance_clock(2 * WHILE_MS, 0);
        b.claim(&["x"]);
        let second = write_until(&world, "wait_for_turn", &mut b, "x", "from b");
        world.disarm(step);
        assert_eq!(a.receive(first).is_ok(), lands);
        committed(b.receive(second).map(|(publication, _)| publication));
        assert_eq!(b.changes("x").len(), 1 + usize::from(lands));
    }
}

#[test]
fn claims_end_with_their_owners_turn_or_run_or_by_a_person() {
    type End = fn(&World, &mut Agent);
    let ends: [(End, ClaimEnd); 6] = [
        (|_, a| a.report(SessionState::Idle), ClaimEnd::OwnerDone),
        (|_, a| a.call(Detach { session: "a".into() }).unwrap(), ClaimEnd::OwnerDone),
        (|_, a| a.hang_up(), ClaimEnd::OwnerDone),
        (|world, _| drop(world.agent("a")), ClaimEnd::OwnerDone),
        (|world, a| drop(world.client().call(BreakClaim::Path(a.path("src/x")))), ClaimEnd::Broken),
        (|world, _| drop(world.client().call(BreakClaim::Session("a".into()))), ClaimEnd::Broken),
    ];
    let world = World::started();
    let mut b = world.agent("b");
    for (end, how) in ends {
        let mut a = world.agent("a");
        a.claim(&["src"]);
        a.report(SessionState::Waiting);
        assert_eq!(claimed(&world), ["a:src"]);
        end(&world, &mut a);
        assert!(claimed(&world).is_empty());
        assert_eq!(b.events("src").pop().unwrap().kind, EventKind::Released { path: b.path("src"), how });
    }
}

#[test]
fn a_run_that_comes_back_before_its_old_connection_closes_leaves_its_claims_and_state_there() {
    let world = World::started();
    let (mut stalled, mut b) = (world.agent("a"), world.agent("b"));
    stalled.report(SessionState::Running);
    stalled.claim(&["x"]);
    let incarnation = Some(stalled.attached.incarnation);
    let _back =
        Agent::attach(world.client(), Attach { incarnation, ..Agent::attachment("a", &world.project) })
            .unwrap();
    b.write("x", "free again");
    let sessions = b.call(DescribeProject { directory: text(&world.project) }).unwrap().sessions;
    assert_eq!((sessions[0].id.as_str(), sessions[0].state), ("a", SessionState::Idle));
}
