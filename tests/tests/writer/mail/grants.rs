use shoal_tests::{Agent, World, refused, text};
use shoal_wire::Code;
use shoal_wire::feed::{Filter, Follow};
use shoal_wire::grants::{CreateGrant, GrantState, ListGrants, Revoke, Scope};
use shoal_wire::mail::{Delivery, Send};
use shoal_wire::peers::ListPeers;

use super::{Mailer, receipt, texts};

const EXPLICIT: &str = "communication_policy = \"explicit_only\"";

fn grant(world: &World, scope: Scope, lasts_ms: Option<u64>) -> u64 {
    world.client().call(CreateGrant { scope, lasts_ms }).unwrap().id
}

fn pair(one: &str, other: &str) -> Scope {
    Scope::Pair { one: one.into(), other: other.into() }
}

fn revoke(world: &World, grant: u64) -> GrantState {
    world.client().call(Revoke { grant }).unwrap().state
}

#[test]
fn another_project_is_out_of_reach_and_sight_without_a_grant() {
    let world = World::started();
    let elsewhere = world.directory("elsewhere");
    let (mut a, mut c) = (world.agent("a"), world.agent_in("c", &elsewhere));
    c.stand(None);
    let mut follow = Follow { viewer: a.viewer(), filter: Filter::default(), cursor: None };
    follow.cursor = Some(a.call(follow.clone()).unwrap().cursor);
    refused(a.try_mail("c", "x"), Code::CrossProjectDenied);
    refused(c.try_mail("a", "x"), Code::CrossProjectDenied);
    assert!(!refused(a.try_mail("Title of c", "x"), Code::SessionNotFound).cause.contains("Nearest: c"));

    c.write("secret.txt", "x");
    c.claim(&["secret.txt"]);
    c.mail("cli", "secret");
    let listed =
        a.call(ListPeers { session: "a".into(), include_offline: true, cursor: None, limit: 10 }).unwrap();
    let seen = (listed, a.call(follow).unwrap(), super::feed::snapshot(&mut a, None, 200).unwrap());
    let seen = serde_json::to_string(&seen).unwrap();
    assert!(!seen.contains("secret") && !seen.contains("Title of c"), "{seen}");

    grant(&world, Scope::Projects { one: text(&world.project), other: text(&elsewhere) }, None);
    a.mail("c", "there");
    c.mail("a", "back");
    assert_eq!(texts(&c.admit()), ["there"]);
}

#[test]
fn a_grant_for_one_message_passes_only_its_sender_recipient_and_key() {
    let world = World::configured(EXPLICIT);
    let [mut a, mut b, mut c] = ["a", "b", "c"].map(|id| world.agent(id));
    grant(&world, Scope::Message { from: "a".into(), to: "b".into(), key: Some("k".into()) }, None);
    let keyed = |agent: &mut Agent, to| {
        let letter = Send { key: "k".into(), ..agent.letter(to, "x") };
        agent.call(letter)
    };
    refused(a.try_mail("b", "x"), Code::PermissionRequired);
    refused(keyed(&mut a, "c"), Code::PermissionRequired);
    refused(keyed(&mut b, "a"), Code::PermissionRequired);
    refused(keyed(&mut c, "b"), Code::PermissionRequired);
    keyed(&mut a, "b").unwrap();
    assert_eq!(texts(&b.admit()), ["x"]);
}

#[test]
fn a_revocation_waits_for_what_is_on_offer_and_then_lets_nothing_in() {
    let world = World::configured(EXPLICIT);
    let [mut a, mut b, mut c] = ["a", "b", "c"].map(|id| world.agent(id));
    let revoked = grant(&world, pair("a", "b"), None);
    grant(&world, pair("c", "b"), None);
    let [whole, half, unsent] = ["whole", "0123456789", "unsent"].map(|text| a.mail("b", text));
    c.mail("b", "permitted");
    assert_eq!(texts(&b.fetch(9)), ["whole", "0123"]);

    assert_eq!(revoke(&world, revoked), GrantState::Revoking);
    refused(a.try_mail("b", "more"), Code::PermissionRequired);
    b.confirm(&[receipt(&whole, 0..5), receipt(&half, 0..4)]).unwrap();
    assert_eq!(revoke(&world, revoked), GrantState::Revoked);

    let rest = b.admit();
    assert_eq!(texts(&rest), ["", "permitted"]);
    assert_eq!((&rest[0].id, rest[0].delivery), (&half, Delivery::Rejected));
    assert!(b.admit().is_empty());
    assert_eq!([&half, &unsent].map(|id| b.look_at(id).unwrap().text), ["0123", ""]);
    assert_eq!(
        [&whole, &half, &unsent].map(|id| a.delivery(id)),
        [Delivery::Delivered, Delivery::Rejected, Delivery::Rejected]
    );
    assert_eq!(a.look_at(&unsent).unwrap().reason, Some(format!("grant {revoked} was revoked")));
}

#[test]
fn mail_that_a_dead_run_stored_is_delivered_though_its_grant_is_revoked() {
    let world = World::configured(EXPLICIT);
    let [mut a, mut b] = ["a", "b"].map(|id| world.agent(id));
    let revoked = grant(&world, pair("a", "b"), None);
    let id = a.mail("b", "hello");
    b.fetch(100);
    b.hang_up();
    assert_eq!(revoke(&world, revoked), GrantState::Revoking);

    let mut b = world.agent("b");
    assert!(!b.reconcile(&[receipt(&id, 0..5)]).queue.waiting);
    assert_eq!(a.delivery(&id), Delivery::Delivered);
    assert_eq!(revoke(&world, revoked), GrantState::Revoked);
    refused(a.try_mail("b", "more"), Code::PermissionRequired);
}

#[test]
fn an_ended_grant_stays_ended_whatever_restarts_or_changes() {
    let mut world = World::configured(EXPLICIT);
    let [mut a, _b] = ["a", "b"].map(|id| world.agent(id));
    let by_hand = grant(&world, pair("a", "b"), None);
    let rejected = a.mail("b", "one");
    revoke(&world, by_hand);
    grant(&world, pair("a", "b"), Some(3_600_000));
    let expired = a.mail("b", "two");
    world.advance_clock(0, 3_600_000);
    assert_eq!(a.delivery(&expired), Delivery::Expired);

    // The new writer's clock is back where it was.
    world.stop();
    world.configure("");
    world.start();
    let [mut a, mut b] = ["a", "b"].map(|id| world.agent(id));
    let grants = a.call(ListGrants { directory: text(&world.project) }).unwrap();
    assert_eq!(grants.iter().map(|grant| grant.state).collect::<Vec<_>>(), [GrantState::Revoked; 2]);
    assert!(b.admit().is_empty());
    for party in [&mut a, &mut b] {
        assert_eq!(
            [&rejected, &expired].map(|id| party.delivery(id)),
            [Delivery::Rejected, Delivery::Expired]
        );
    }
}

#[test]
fn a_kill_of_the_writer_voids_claims_and_keeps_mail_grants_and_their_use() {
    let mut world = World::configured(EXPLICIT);
    let [mut a, mut b, mut c] = ["a", "b", "c"].map(|id| world.agent(id));
    grant(&world, pair("a", "b"), None);
    grant(&world, Scope::Message { from: "c".into(), to: "b".into(), key: None }, None);
    a.claim(&["x"]);
    let read = a.mail("b", "read");
    b.admit();
    a.mail("b", "on offer");
    b.fetch(usize::MAX);
    c.mail("b", "waiting");

    world.kill();
    world.start();
    let [mut a, mut b, mut c] = ["a", "b", "c"].map(|id| world.agent(id));
    b.write("x", "the claim is void");
    a.mail("b", "after");
    refused(c.try_mail("b", "its grant is used"), Code::PermissionRequired);
    b.reconcile(&[receipt(&read, 0..4)]);
    assert_eq!(texts(&b.admit()), ["on offer", "waiting", "after"]);
}
