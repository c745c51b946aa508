//! The native half of `writer.bench.ts`: sessions that work at once, each on a connection of its own.
//!
//! Its argument is how many. It runs in a project, with `SHOAL_HOME` set. It prints a line when they have all
//! attached and another when they have worked, and goes on at a line of input.

use std::path::PathBuf;
use std::{env, io, thread};

use shoal_tests::{Agent, Client};
use shoal_wire::Splice;
use shoal_wire::claims::Release;
use shoal_wire::files::{Publication, Publish};
use shoal_wire::mail::{Fetch, Receipt, Record, Send, SendAs};
use shoal_wire::peers::{Mode, Target};
use shoal_wire::play::Survey;
use shoal_wire::sessions::SessionState;

const STEPS: usize = 20;
const LINE: &str = "    const value = compute(input, options); // One line of a source file.\n";

/// Most files have 10 KB, and every tenth 200 KB.
fn lines_of(number: usize) -> usize {
    (if number.is_multiple_of(10) { 200_000 } else { 10_000 }) / LINE.len()
}

/// One turn. Each step looks around, takes its mail, claims and edits a file, and mails a neighbour.
fn work(agent: &mut Agent, number: usize, neighbour: &str) {
    let (session, file) = (agent.id.clone(), format!("module-{number}.js"));
    let (mut content, mut receipts) = (LINE.repeat(lines_of(number)), Vec::new());
    agent.report(SessionState::Running);
    agent.write(&file, &content);
    for step in 0..STEPS {
        agent.call(Survey { session: session.clone(), since: None }).unwrap();
        let offer = agent.call(Fetch { session: session.clone(), receipts, text_bytes: 16_000 }).unwrap();
        let receipt = |it: Record| Receipt { message: it.id, start: 0, end: it.bytes, unlogged: false };
        receipts = offer.records.into_iter().map(receipt).collect();

        agent.claim(&[&file]);
        let added = format!("// Step {step}\n");
        let splices = vec![Splice { at: 0, removed: 0, inserted: added.len() }];
        let edit = Publish { splices, ..agent.replacement(&file, Some(&content), "") };
        assert!(matches!(agent.publish(edit, &added), Ok(Publication::Committed(_))));
        content.insert_str(0, &added);
        agent
            .call(Release { session: session.clone(), operation: Agent::fresh_operation(), paths: None })
            .unwrap();

        let send = Send {
            from: SendAs::Session(session.clone()),
            key: step.to_string(),
            to: Target { reference: neighbour.into(), mode: Mode::Id },
            text: LINE.repeat(4),
            wake: false,
            in_reply_to: None,
            related_paths: Vec::new(),
        };
        agent.call(send).unwrap();
    }
    agent.report(SessionState::Idle);
}

fn pause(after: &str) {
    println!("{after}");
    io::stdin().read_line(&mut String::new()).unwrap();
}

fn main() {
    let count: usize = env::args().nth(1).expect("a number of sessions").parse().unwrap();
    let (state, project): (PathBuf, _) =
        (env::var_os("SHOAL_HOME").unwrap().into(), env::current_dir().unwrap());
    let name = |number: usize| format!("session-{}", number % count);
    let join = |number| Agent::attach(Client::admitted(&state).0, Agent::attachment(&name(number), &project));
    let mut agents: Vec<_> = (0..count).map(|number| join(number).unwrap()).collect();
    pause("attached");
    thread::scope(|scope| {
        for (number, agent) in agents.iter_mut().enumerate() {
            scope.spawn(move || work(agent, number, &name(number + 1)));
        }
    });
    pause("worked");
}
