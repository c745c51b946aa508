use shoal_tests::{Agent, World, refused, text};
use shoal_wire::Code;
use shoal_wire::mail::{Asleep, Fate, Send, SendAs};
use shoal_wire::peers::{ListPeers, Lookup, Mode, PersonAct, Resume, Resumed, Rouse, Roused, Serve};
use shoal_wire::sessions::{Attach, Report, SessionKind, SessionState, TurnEnd};

use super::{DAY_MS, Mailer, target, texts};

fn titled(world: &World, id: &str, title: &str) -> Agent {
    let attach = Attach { title: Some(title.into()), ..Agent::attachment(id, &world.project) };
    Agent::attach(world.client(), attach).unwrap()
}

fn state_of(agent: &mut Agent, id: &str) -> SessionState {
    agent.call(Lookup { viewer: None, target: target(id, Mode::Id) }).unwrap().state
}

fn rouse(agent: &mut Agent, from_wait: bool) -> Roused {
    let session = agent.id.clone();
    agent.call(Rouse { session, from_wait }).unwrap()
}

fn fate(from: &mut Agent, to: &str) -> Fate {
    from.try_mail(to, "hello").unwrap().fate
}

#[test]
fn pages_list_each_session_once_and_offline_ones_on_request() {
    let world = World::started();
    let mut agents: Vec<_> = (0..7).map(|number| world.agent(&format!("s{number}"))).collect();
    agents.iter_mut().for_each(|agent| agent.stand(None));
    agents[0].mail("s1", "private");
    agents[1]
        .call(Report { session: "s1".into(), last_turn: Some(TurnEnd::Failed), ..Report::default() })
        .unwrap();
    agents[2].hang_up();
    agents[5].hang_up();
    let list =
        |include_offline, cursor| ListPeers { session: "s0".into(), include_offline, cursor, limit: 2 };
    for (include_offline, expected) in [(false, "s0s1s3s4s6"), (true, "s0s1s2s3s4s5s6")] {
        let mut pages = vec![agents[0].call(list(include_offline, None)).unwrap()];
        while let Some(cursor) = pages.last().unwrap().next.clone() {
            refused(agents[0].call(list(!include_offline, Some(cursor.clone()))), Code::InvalidArgument);
            pages.push(agents[0].call(list(include_offline, Some(cursor))).unwrap());
        }
        assert_eq!(
            pages.iter().flat_map(|page| &page.peers).map(|peer| peer.info.id.as_str()).collect::<String>(),
            expected
        );
        assert_eq!(pages[0].peers[1].info.last_turn, Some(TurnEnd::Failed));
        assert!(!serde_json::to_string(&pages).unwrap().contains("private"));
    }
}

#[test]
fn a_lookup_obeys_its_mode_and_folds_case_and_then_accents() {
    let world = World::started();
    let mut a = titled(&world, "a", "b");
    let _live =
        [("b", "Résumé"), ("c", "Resume"), ("d", "Twin")].map(|(id, title)| titled(&world, id, title));
    for (id, title) in [("e", "twin"), ("f", "Übung")] {
        titled(&world, id, title).hang_up();
    }
    let mut find = |reference, mode| {
        let found = a.call(Lookup { viewer: None, target: target(reference, mode) });
        found.map_or_else(|refusal| refusal.cause, |info| info.id)
    };
    assert_eq!([Mode::Auto, Mode::Id, Mode::Name].map(|mode| find("b", mode)), ["b", "b", "a"]);
    assert!(find("Resume", Mode::Id).starts_with("no session with id \"Resume\". Nearest: "));
    assert!(find("c", Mode::Name).starts_with("no session named \"c\""));
    let titles = ["RÉSUMÉ", "re\u{301}sume\u{301}", "resume", "ubung"];
    assert_eq!(titles.map(|title| find(title, Mode::Auto)), ["b", "b", "c", "f"]);
    assert!(["ambiguous: d, e", "ambiguous: e, d"].iter().any(|ids| find("twin", Mode::Auto).contains(ids)));
    refused(a.try_mail("twin", "x"), Code::InvalidArgument);
}

#[test]
fn waking_spends_a_budget_that_only_the_person_renews() {
    let world = World::configured("wake_budget = 2");
    let mut ring = ["a", "b", "c"].map(|id| world.agent(id));
    let mut wakes = 0;
    while fate(&mut ring[wakes % 3], ["b", "c", "a"][wakes % 3]) == Fate::Woken {
        wakes += 1;
        let woken = &mut ring[wakes % 3];
        assert_eq!([rouse(woken, false), rouse(woken, false)], [Roused::Yes, Roused::No]);
        woken.admit();
    }
    assert_eq!(wakes, 6);

    let [a, b, _] = &mut ring;
    assert_eq!(
        [rouse(b, false), rouse(b, true), rouse(b, true)],
        [Roused::No, Roused::BudgetSpent, Roused::No]
    );
    assert!(b.admit().is_empty());
    let from_person = Send { from: SendAs::Person(text(&world.project)), ..a.letter("b", "free") };
    assert_eq!(a.call(from_person).unwrap()[0].fate, Fate::Woken);
    assert_eq!(rouse(b, false), Roused::Yes);
    assert_eq!(texts(&b.admit()), ["hello", "free"]);
    assert_eq!(fate(a, "b"), Fate::Asleep(Asleep::BudgetSpent));
    b.stand(Some(PersonAct::Prompted));
    assert_eq!(fate(a, "b"), Fate::Woken);
}

#[test]
fn a_budget_of_nothing_never_wakes_but_an_outside_agent_can_wait() {
    let world = World::configured("wake_budget = 0");
    let [mut a, mut b] = ["a", "b"].map(|id| world.agent(id));
    assert_eq!(fate(&mut a, "b"), Fate::Asleep(Asleep::BudgetSpent));
    assert_eq!(rouse(&mut b, false), Roused::No);
    assert_eq!(texts(&b.admit()), ["hello"]);

    b.stand(None);
    b.hang_up();
    let mut host = world.client();
    host.call(Serve { home: "home".into(), archived: Vec::new() }).unwrap();
    assert_eq!(fate(&mut a, "b"), Fate::Asleep(Asleep::BudgetSpent));
    assert_eq!(state_of(&mut a, "b"), SessionState::Offline);
    assert_eq!(texts(&world.agent("b").admit()), ["hello"]);

    let attach = Attach { kind: SessionKind::Peer, ..Agent::attachment("outside", &world.project) };
    let mut outside = Agent::attach(world.client(), attach).unwrap();
    assert_eq!(fate(&mut a, "outside"), Fate::Asleep(Asleep::Outside));
    assert_eq!(rouse(&mut outside, true), Roused::Yes);
}

#[test]
fn a_model_wakes_no_session_that_was_stopped_or_is_dormant() {
    let world = World::started();
    let [mut a, mut b] = ["a", "b"].map(|id| world.agent(id));
    b.report(SessionState::Running);
    assert_eq!(fate(&mut a, "b"), Fate::Running);
    b.stand(Some(PersonAct::Stopped));
    b.report(SessionState::Idle);
    assert_eq!(fate(&mut a, "b"), Fate::Asleep(Asleep::Stopped));
    assert_eq!(rouse(&mut b, false), Roused::No, "nor does mail from before the stop");

    b.stand(Some(PersonAct::Prompted));
    world.advance_clock(0, DAY_MS + 60_000);
    assert_eq!(fate(&mut a, "b"), Fate::Asleep(Asleep::Dormant));
    assert_eq!(rouse(&mut b, false), Roused::No);
    assert_eq!(b.admit().len(), 3);
}

#[test]
fn sends_to_a_stored_session_share_one_resumption_and_an_archived_one_gets_none() {
    let world = World::started();
    let [mut a, mut b] = ["a", "b"].map(|id| world.agent(id));
    b.stand(None);
    b.hang_up();
    let mut host = world.client();
    host.call(Serve { home: "another home".into(), archived: Vec::new() }).unwrap();
    assert_eq!(fate(&mut a, "b"), Fate::Asleep(Asleep::NoHost));
    host.call(Serve { home: "home".into(), archived: vec!["a".into(), "b".into()] }).unwrap();
    assert_eq!(state_of(&mut a, "a"), SessionState::Archived);
    a.write("archived.txt", "it keeps working");
    assert!(a.try_mail("b", "x").unwrap_err().cause.contains("archived and cannot receive messages"));

    host.call(Serve { home: "home".into(), archived: Vec::new() }).unwrap();
    assert_eq!(state_of(&mut a, "b"), SessionState::Offline);
    let sends = ["one", "two"].map(|text| a.letter("b", text)).map(|letter| a.send(letter, &[]));
    assert_eq!(host.push::<Resume>().session, "b");
    assert_eq!(state_of(&mut a, "b"), SessionState::Waking);
    let mut b = world.agent("b");
    host.call(Resumed { session: "b".into(), failure: None }).unwrap();
    assert_eq!(sends.map(|sent| a.receive(sent).unwrap().0.remove(0).fate), [Fate::Woken, Fate::Woken]);
    assert_eq!(rouse(&mut b, false), Roused::Yes);
    assert_eq!(texts(&b.admit()), ["hello", "one", "two"]);
}

#[test]
fn a_wake_that_was_lost_with_its_connection_is_given_again() {
    let world = World::started();
    let [mut a, mut b] = ["a", "b"].map(|id| world.agent(id));
    assert_eq!(fate(&mut a, "b"), Fate::Woken);
    assert_eq!(rouse(&mut b, false), Roused::Yes);
    b.hang_up();
    let same_run =
        Attach { incarnation: Some(b.attached.incarnation), ..Agent::attachment("b", &world.project) };
    let mut b = Agent::attach(world.client(), same_run).unwrap();
    assert_eq!([rouse(&mut b, false), rouse(&mut b, false)], [Roused::Yes, Roused::No]);
}
