//! No call does more work on a large store than on a small one, and pruning goes in short jobs. Work is counted in
//! steps of SQLite's machine, so a scan shows whatever its plan is called, and nothing here is timed.

use std::collections::BTreeMap;
use std::fs;

use shoal_tests::past::{self, TOKEN};
use shoal_tests::{Agent, World, refused, text};
use shoal_wire::delegation::client::{FindTask, GetTask, RequestKey};
use shoal_wire::delegation::person::{ListOpenTasks, ReadAudit};
use shoal_wire::failpoints::{Action, TakeEffort};
use shoal_wire::feed::{Filter, Follow, TakeSnapshot};
use shoal_wire::grants::{CreateGrant, ListGrants, Revoke, Scope};
use shoal_wire::history::{Event, EventKind, Forget, Log, Page, ReadChange, Side};
use shoal_wire::mail::{Fetch, ListMail, Selection, Send, SendAs};
use shoal_wire::peers::{ListPeers, Mode, Rouse, Target, Viewer};
use shoal_wire::play::Survey;
use shoal_wire::sessions::DescribeProject;
use shoal_wire::{Call, Code, Hash};

const DAY_MS: i64 = 86_400_000;

/// Its writer has yet to start. `world.project` is the crowded one.
fn filled(rows: u64) -> World {
    let mut world = World::started();
    let [crowded, quiet] = [world.project.clone(), world.directory("quiet")]
        .map(|root| world.client().call(DescribeProject { directory: text(&root) }).unwrap().workspace);
    world.stop();
    past::fill(&world.state, &crowded, &quiet, rows);
    world
}

fn start_and_prune(world: &mut World) {
    world.start_armed(&[("pruned", Action::Pause)]);
    world.await_pause("pruned");
}

struct Meter {
    agent: Agent,
    steps: BTreeMap<String, u64>,
}

impl Meter {
    fn note(&mut self, what: &str) {
        let steps = self.agent.call(TakeEffort {}).unwrap().steps;
        self.steps.insert(format!("{}: {what}", self.agent.id), steps);
    }

    fn call<C: Call>(&mut self, what: &str, call: C) -> C::Reply {
        let reply = self.agent.call(call).unwrap_or_else(|refusal| panic!("{what}: {refusal}"));
        self.note(what);
        reply
    }
}

fn steps_of_calls(world: &World, name: &str, directory: String) -> BTreeMap<String, u64> {
    let [busy, session, old] = ["busy", "chatty", "3"].map(|it| format!("{name}-{it}"));
    let mut meter = Meter { agent: world.agent_in(&session, directory.as_ref()), steps: BTreeMap::new() };
    meter.note("attach");
    let change = meter.agent.write("src/busy.js", "new");
    meter.note("write");
    meter.agent.try_write("src/busy.js", Some("stale"), "newer").unwrap();
    meter.note("stale write");
    meter.call("read a change", ReadChange { change, side: Side::After });
    meter.agent.claim(&["src"]);
    meter.note("claim");
    meter.call("survey", Survey { session: session.clone(), since: None });

    for path in [None, Some("."), Some("src/area-0"), Some("src/busy.js"), Some("first.js")] {
        let sessions = [None, Some(&old), Some(&session)];
        for (session, changes_only) in sessions.into_iter().flat_map(|it| [(it, false), (it, true)]) {
            let what = format!("log of {path:?} by {session:?}, changes only: {changes_only}");
            let (path, session) = (path.map(|path| meter.agent.path(path)), session.cloned());
            let directory = directory.clone();
            meter.call(&what, Log { directory, path, session, changes_only, page: Page::Newest, limit: 20 });
        }
    }

    for (reference, mode) in [(busy.as_str(), Mode::Id), ("TASK 3", Mode::Auto), ("cli", Mode::Auto)] {
        let (from, to) = (SendAs::Session(session.clone()), Target { reference: reference.into(), mode });
        let (key, text) = (reference.into(), "Hello.".into());
        let send = Send { from, key, to, text, wake: true, in_reply_to: None, related_paths: Vec::new() };
        meter.call(&format!("send to {reference}"), send);
    }
    for include_offline in [false, true] {
        let list = ListPeers { session: session.clone(), include_offline, cursor: None, limit: 5 };
        meter.call(&format!("peers, offline too: {include_offline}"), list);
    }
    let viewer = Viewer::Person(directory.clone());
    let snapshot = TakeSnapshot { viewer: viewer.clone(), filter: Filter::default(), page: None, limit: 200 };
    let cursor = Some(meter.call("snapshot", snapshot).cursor);
    meter.call("follow", Follow { viewer, filter: Filter::default(), cursor });
    let scope = Scope::Pair { one: old.clone(), other: busy.clone() };
    let grant = meter.call("grant", CreateGrant { scope, lasts_ms: None }).id;
    meter.call("revoke", Revoke { grant });
    meter.call("task", GetTask { token: TOKEN.into(), run_id: format!("run-{old}") });
    meter.call("open tasks", ListOpenTasks {});
    meter.call("audit", ReadAudit { limit: 20 });
    let path = meter.agent.path("first.js");
    meter.call("forget", Forget { path });
    if name == "quiet" {
        // The crowded project's list is still short of its bound in the small store.
        meter.call("grants", ListGrants { directory: directory.clone() });
    }

    // Attaching reads a session's newest 20,000 changes, which is more than either store has.
    let _chatty = std::mem::replace(&mut meter.agent, world.agent_in(&busy, directory.as_ref()));
    meter.agent.call(TakeEffort {}).unwrap();
    meter.call("rouse", Rouse { session: busy.clone(), from_wait: true });
    meter.call("fetch", Fetch { session: busy.clone(), receipts: Vec::new(), text_bytes: 1_000 });
    for selection in [Selection::Newest, Selection::Waiting, Selection::Unresolved] {
        let list = ListMail {
            viewer: Viewer::Session(busy.clone()),
            selection,
            limit: 20,
            text_bytes: 9,
            offer: true,
        };
        meter.call(&format!("mail: {selection:?}"), list);
    }
    meter.steps
}

fn steps_on_a_store_of(rows: u64) -> BTreeMap<String, u64> {
    let mut world = filled(rows);
    start_and_prune(&mut world);
    let start = world.client().call(TakeEffort {}).unwrap().steps;
    let mut steps = BTreeMap::from([("start".into(), start)]);
    steps.extend(steps_of_calls(&world, "crowded", text(&world.project)));
    steps.extend(steps_of_calls(&world, "quiet", text(&world.root.join("quiet"))));
    world.stop();

    for (limit, settings) in [("age", "history_days = 7"), ("size", "history_limit_bytes = 500_000")] {
        world.configure(settings);
        start_and_prune(&mut world);
        let longest = world.client().call(TakeEffort {}).unwrap().longest_job;
        steps.insert(format!("the longest job of pruning by {limit}"), longest);
        world.stop();
    }
    steps
}

#[test]
fn no_call_and_no_job_of_pruning_grows_with_the_store() {
    let (small, large) = (steps_on_a_store_of(4_000), steps_on_a_store_of(10_000));
    let grown = small.iter().filter(|(what, steps)| large[*what] > *steps * 5 / 4 + 100);
    let grown: Vec<_> = grown.map(|(what, steps)| format!("{what}: {steps} -> {}", large[what])).collect();
    assert!(grown.is_empty(), "{grown:#?}");
}

#[test]
fn a_directorys_log_is_the_projects_log_filtered() {
    let mut world = filled(4_000);
    world.start();
    let (mut client, directory) = (world.client(), text(&world.project));
    let mut all_of = |log: Log| {
        let (mut events, mut next) = (Vec::<Event>::new(), Some(log.page));
        while let Some(page) = next {
            let reply = client.call(Log { page, directory: directory.clone(), ..log.clone() }).unwrap();
            events.extend(reply.events);
            next = reply.next;
        }
        events
    };
    let everything = all_of(Log { limit: 200, ..Log::default() });
    for (path, session, changes_only, page) in [
        ("src", None, true, Page::Newest),
        ("src/area-0", None, false, Page::Newest),
        ("src/area-1", None, false, Page::After(0)),
        ("src/area-0", Some("crowded-3"), false, Page::After(0)),
        ("first.js", Some("crowded-chatty"), false, Page::Newest),
    ] {
        let (path, session) = (world.project.join(path), session.map(String::from));
        let is_wanted = |event: &&Event| {
            event.kind.path().is_some_and(|it| std::path::Path::new(it).starts_with(&path))
                && (session.is_none() || event.author.as_ref().map(|it| &it.session) == session.as_ref())
                && (!changes_only || matches!(event.kind, EventKind::Changed(_)))
        };
        let mut wanted: Vec<_> = everything.iter().filter(is_wanted).cloned().collect();
        if page != Page::Newest {
            wanted.reverse();
        }
        let log = Log { path: Some(text(&path)), session, changes_only, page, limit: 7, ..Log::default() };
        assert!(!wanted.is_empty() && all_of(log) == wanted, "{path:?}");
    }
}

#[test]
fn a_version_that_comes_back_while_its_file_is_pruned_is_kept() {
    let world = World::configured("history_days = 2");
    let mut a = world.agent("a");
    for content in ["one", "two", "three"] {
        a.write("x", content);
    }
    world.arm("prune.collecting", Action::Pause);
    world.advance_clock(0, 3 * DAY_MS);
    a.write("trigger", "");
    world.await_pause("prune.collecting");
    let back = a.write("x", "two");
    world.arm("pruned", Action::Pause);
    world.disarm("prune.collecting");
    world.await_pause("pruned");
    assert_eq!([Side::Before, Side::After].map(|side| a.version(back, side)), ["three", "two"]);
}

#[test]
fn an_old_task_goes_but_its_request_never_starts_another() {
    let mut world = filled(7_000);
    start_and_prune(&mut world);
    let (mut a, run) = (world.agent("a"), "run-quiet-3");
    let request = RequestKey { id: run.into(), digest: Hash::of(run.as_bytes()) };
    let repeat = || FindTask { token: TOKEN.into(), request: request.clone() };
    assert_eq!(a.call(repeat()).unwrap().unwrap().run_id, run);

    world.arm("pruned", Action::Pause);
    world.advance_clock(0, 15 * DAY_MS);
    a.write("trigger", "");
    world.await_pause("pruned");
    refused(a.call(GetTask { token: TOKEN.into(), run_id: run.into() }), Code::RunDenied);
    refused(a.call(repeat()), Code::IdempotencyConflict);
    assert_eq!(a.call(ReadAudit { limit: 200 }).unwrap().len(), 200);
    world.stop();
    let db = rusqlite::Connection::open(world.state.join("shoal.db")).unwrap();
    let count = |table| {
        db.query_row(&format!("SELECT count(*) FROM {table}"), [], |row| row.get::<_, u64>(0)).unwrap()
    };
    assert_eq!(
        ["tasks", "delegation_audit", "messages", "operations", "versions"].map(count),
        [0, 200, 0, 1, 1]
    );
    assert!(fs::metadata(world.state.join("shoal.db")).unwrap().len() < 2 << 20);
}
