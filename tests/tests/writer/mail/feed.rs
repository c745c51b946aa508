use shoal_tests::{Agent, World, refused, text};
use shoal_wire::feed::{Filter, Follow, Snapshot, Stirred, TakeSnapshot, Topic};
use shoal_wire::history::EventKind;
use shoal_wire::peers::Viewer;
use shoal_wire::{Code, Refusal};

use super::{Mailer, texts};

pub fn snapshot(agent: &mut Agent, page: Option<String>, limit: usize) -> Result<Snapshot, Refusal> {
    let viewer = agent.viewer();
    agent.call(TakeSnapshot { viewer, filter: Filter::default(), page, limit })
}

fn follow(viewer: Viewer, cursor: &str) -> Follow {
    Follow { viewer, filter: Filter::default(), cursor: Some(cursor.into()) }
}

#[test]
fn the_pages_of_a_snapshot_show_one_moment_and_its_events_all_that_follows() {
    let world = World::started();
    let [mut a, mut b] = ["a", "b"].map(|id| world.agent(id));
    let mut claimed = Vec::new();
    let mut claim_another = || {
        let name = format!("file-{}", claimed.len());
        b.claim(&[&name]);
        claimed.push(b.path(&name));
    };
    (0..5).for_each(|_| claim_another());
    let mut pages = vec![snapshot(&mut a, None, 2).unwrap()];
    while let Some(next) = pages.last().unwrap().next.clone() {
        claim_another();
        pages.push(snapshot(&mut a, Some(next), 2).unwrap());
    }
    assert!(pages.len() > 5 && pages.iter().all(|page| page.watermark == pages[0].watermark));
    let shown: Vec<_> = pages.iter().flat_map(|page| &page.claims).map(|claim| claim.path.clone()).collect();
    assert_eq!(shown, claimed[..5]);
    let viewer = a.viewer();
    let events = a.call(follow(viewer, &pages[0].cursor)).unwrap().events;
    assert_eq!(events.iter().filter_map(|event| event.kind.path()).collect::<Vec<_>>(), claimed[5..]);
}

#[test]
fn a_third_session_learns_nothing_of_mail_and_can_use_no_cursor_of_another() {
    let world = World::started();
    let [mut a, mut b, mut c] = ["a", "b", "c"].map(|id| world.agent(id));
    let [of_b, of_c] = [&mut b, &mut c].map(|agent| snapshot(agent, None, 1).unwrap());
    let delivered = a.mail("b", "secret");
    b.admit();
    let waiting = a.mail("b", "secret");

    let viewer = c.viewer();
    let whole = snapshot(&mut c, None, 200).unwrap();
    assert!(whole.sessions.iter().all(|peer| peer.waiting_mail == 0));
    let seen =
        serde_json::to_string(&(c.call(follow(viewer.clone(), &of_c.cursor)).unwrap(), whole)).unwrap();
    assert!(["secret", &delivered, &waiting].iter().all(|text| !seen.contains(text)), "{seen}");
    refused(c.look_at(&waiting), Code::SessionNotFound);

    refused(c.call(follow(viewer.clone(), &of_b.cursor)), Code::InvalidArgument);
    refused(snapshot(&mut c, of_b.next, 1), Code::InvalidArgument);
    refused(c.call(follow(b.viewer(), &of_b.cursor)), Code::StaleInstance);
    let filter = Filter { topics: Some(vec![Topic::Mail]), ..Filter::default() };
    refused(
        c.call(Follow { filter: filter.clone(), ..follow(viewer.clone(), &of_c.cursor) }),
        Code::InvalidArgument,
    );
    refused(c.call(TakeSnapshot { viewer, filter, page: of_c.next, limit: 1 }), Code::InvalidArgument);

    let viewer = Viewer::Person(text(&world.project));
    let all = c.call(TakeSnapshot { viewer, filter: Filter::default(), page: None, limit: 200 }).unwrap();
    assert_eq!(texts(&all.mail), ["secret", "secret"]);
}

#[test]
fn a_follower_is_pushed_the_next_event_and_following_takes_no_mail() {
    let world = World::started();
    let [mut a, mut b] = ["a", "b"].map(|id| world.agent(id));
    let mut follow = Follow { viewer: b.viewer(), filter: Filter::default(), cursor: None };
    follow.cursor = Some(b.call(follow.clone()).unwrap().cursor);
    let id = a.mail("b", "hello");
    b.push::<Stirred>();
    let events = b.call(follow).unwrap().events;
    let mailed = |kind: &EventKind| matches!(kind, EventKind::Mailed { message, .. } if *message == id);
    assert_eq!(events.iter().map(|event| mailed(&event.kind)).collect::<Vec<_>>(), [true]);
    assert_eq!(texts(&b.admit()), ["hello"]);
}
