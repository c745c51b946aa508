//! A client at its usual work, while the writer's answers are wrong, missing or garbage.

use shoal_core::api::commands::{Choice, DiffSubject, Holder, Invocation, LogQuery, RestoreRequest, Style};
use shoal_core::api::files::{Basis, Change, Extent, Replacement};
use shoal_core::api::mail::News;
use shoal_core::api::mail_commands::InboxQuery;
use shoal_core::api::panel::{Detail, Repair, Subject};
use shoal_core::api::runtime::Ticket;
use shoal_core::api::sessions::SessionKind;
use shoal_core::api::steps::Admission;

use crate::arguments::run_tool;
use crate::samples::{FILE, ROOT, SESSION, VERSIONS};
use crate::stage::{Stage, place};

const JOBS_PER_INPUT_MAX: usize = 6;

fn at(style: Style) -> Invocation {
    Invocation { directory: ROOT.into(), style }
}

const JOBS: &[fn(&mut Stage) -> Ticket] = &[
    admit,
    edit,
    run_command,
    |stage| {
        stage.client.observe_mail(SESSION, News::Compacted);
        admit(stage)
    },
    |stage| {
        let call = stage.next_call();
        stage.client.account_for(call, "edit".into(), "{}".into(), 0)
    },
    |stage| stage.client.recall(SESSION.into(), Vec::new()),
    |stage| stage.client.prolongs(SESSION.into()),
    |stage| stage.client.mounts(Some(SESSION.into()), Some(ROOT.into())),
    |stage| stage.client.review_command(SESSION.into(), "git stash".into(), ROOT.into()),
    |stage| stage.client.status(at(Style::Colour)),
    |stage| stage.client.status(at(Style::Json)),
    |stage| stage.client.log(at(Style::Plain), LogQuery { path: None, session: None, limit: 20 }),
    |stage| stage.client.diff(at(Style::Colour), DiffSubject::Newest, true),
    |stage| stage.client.diff(at(Style::Plain), DiffSubject::Session("other".into()), false),
    |stage| {
        stage.client.restore(at(Style::Plain), RestoreRequest { path: ".".into(), change: None, force: true })
    },
    |stage| stage.client.undo(at(Style::Plain), "other".into()),
    |stage| stage.client.release(at(Style::Plain), Holder::Session("other".into())),
    |stage| stage.client.recover(at(Style::Plain), None, None),
    |stage| stage.client.recover(at(Style::Plain), Some(FILE.into()), Some(Choice::Before)),
    |stage| stage.client.inbox(at(Style::Plain), InboxQuery { wait: false, all: true }),
    |stage| stage.client.list_grants(at(Style::Plain)),
    |stage| stage.client.list_clients(at(Style::Plain), "shoal".into()),
    |stage| stage.client.list_delegated(at(Style::Plain)),
    |stage| stage.client.audit(at(Style::Plain), 20),
    |stage| stage.client.watch_panel(Subject::Project(ROOT.into()), String::new()),
    |stage| stage.client.watch_panel(Subject::Clients("shoal".into()), String::new()),
    |stage| stage.client.describe_detail(ROOT.into(), Detail::Change("1".into())),
    |stage| stage.client.describe_detail(ROOT.into(), Detail::Message("m1-0001".into())),
    |stage| stage.client.preview_repair(ROOT.into(), Repair::Undo("other".into())),
];

fn admit(stage: &mut Stage) -> Ticket {
    let prepared = stage.client.prepare(SESSION.into(), false);
    stage.finish(prepared);
    let letters = stage.client.take(prepared).map(|Admission { letters, .. }| letters).unwrap_or_default();
    stage.client.confirm(SESSION.into(), letters.into_iter().map(|letter| letter.receipt).collect(), true)
}

fn edit(stage: &mut Stage) -> Ticket {
    let (client, read) = (stage.client.clone(), stage.next_call());
    client.loaded(&read, FILE.into(), VERSIONS[1].into());
    client.shown(&read, FILE, 1, &Vec::from_iter(VERSIONS[1].lines().map(String::from)));
    client.end_call(&read);
    client.model_answered(SESSION, None);
    let change =
        Change::Edit(Replacement { old_text: "one".into(), new_text: "1".into(), everywhere: false });
    client.mutate(stage.next_call(), place("a.txt").target, change, Basis::View, Extent::Window)
}

fn run_command(stage: &mut Stage) -> Ticket {
    let call = stage.next_call();
    stage.finish(stage.client.begin_command(call.clone(), Some("make".into())));
    stage.client.end_command(call, false)
}

/// The input chooses the work, and what goes wrong with each answer.
pub fn replies(input: &[u8]) {
    let Some((first, noise)) = input.split_first() else { return };
    let tool_calls = Vec::from_iter(include_str!("../seeds/arguments.txt").lines());
    let mut stage = Stage::new([SessionKind::Dsh, SessionKind::Peer][usize::from(first % 2)], noise);
    stage.finish(stage.client.confine(ROOT.into(), None));
    for _ in 0..JOBS_PER_INPUT_MAX {
        if stage.noise.is_empty() {
            break;
        }
        let choice = stage.draw(JOBS.len() + tool_calls.len());
        if let Some(job) = JOBS.get(choice) {
            let ticket = job(&mut stage);
            stage.finish(ticket);
        } else if let Some((tool, arguments)) = tool_calls[choice - JOBS.len()].split_once(' ') {
            let _ = run_tool(&mut stage, tool, arguments);
        }
    }
}

/// A sample that no longer parses would end the connection, and hide all that lies behind it.
#[test]
fn undistorted_samples_are_understood() {
    let connections = |stage: &Stage| stage.called.iter().filter(|method| *method == "hello").count();
    for job in JOBS {
        let mut stage = Stage::new(SessionKind::Dsh, &[]);
        let ticket = job(&mut stage);
        stage.finish(ticket);
        assert_eq!(connections(&stage), 1, "{:?}", stage.called);
    }
    let workspace = shoal_wire::delegation::workspace_id(ROOT);
    assert!(include_str!("../seeds/arguments.txt").contains(&workspace), "no seed names {workspace}");
    for (tool, arguments) in
        include_str!("../seeds/arguments.txt").lines().filter_map(|it| it.split_once(' '))
    {
        let mut stage = Stage::new(SessionKind::Peer, &[]);
        stage.finish(stage.client.confine(ROOT.into(), None));
        let result = run_tool(&mut stage, tool, arguments);
        assert!(!format!("{result:?}").contains("COORDINATOR_UNAVAILABLE"), "{result:?}");
    }
}
