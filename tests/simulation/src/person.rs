//! The `shoal` commands that a person runs, each in a process of its own.

use std::cell::RefCell;
use std::rc::Rc;

use shoal_core::Client;
use shoal_core::api::commands::{Choice, DiffSubject, Holder, Invocation, Style};
use shoal_core::api::runtime::{Failure, Ticket};
use shoal_simulation_machine::random::pick;
use shoal_simulation_machine::{self as machine, block_on, fail, trace};
use shoal_wire::history::{Event, EventKind};
use shoal_wire::recovery::Held;

use crate::host::Host;
use crate::model::{CHECKOUT, Effect, Verdict};
use crate::world::World;

fn invocation(style: Style) -> Invocation {
    Invocation { directory: CHECKOUT.into(), style }
}

fn command(
    world: &'static World,
    begin: impl FnOnce(&Client) -> Ticket + 'static,
) -> Result<String, Failure> {
    let (host, result) = (Host::start("shoal", &world.writers), Rc::new(RefCell::new(None)));
    let given = result.clone();
    host.spawn(move |host| {
        given.replace(Some(host.run(begin)));
        world.changed.raise();
        machine::exit()
    });
    let result = block_on(world.changed.until(|| result.take()));
    trace!("COMMAND gave {result:.600?}");
    result
}

/// For when there are no more faults.
fn demand(world: &'static World, begin: impl FnOnce(&Client) -> Ticket + 'static) -> String {
    command(world, begin)
        .unwrap_or_else(|failure| fail(format!("stuck: a command failed: {}", failure.message)))
}

pub fn stop_writer(world: &'static World) {
    let _ = command(world, Client::stop);
}

pub fn break_claims(world: &'static World) {
    let _ = command(world, |client| client.release(invocation(Style::Plain), Holder::Path(CHECKOUT.into())));
}

/// Decides on every held file, never for a choice that would discard work.
pub fn end_holds(world: &'static World) {
    let listed = demand(world, |client| client.recover(invocation(Style::Json), None, None));
    for held in serde_json::from_str::<Vec<Held>>(&listed).expect("it is a list of holds") {
        let position = held.operation.call.rsplit_once(':').and_then(|(_, position)| position.parse().ok());
        let attempt = world.calls.borrow()[&position.expect("a session's call made it")];
        let (path, choice) = (held.files[0].path.clone(), pick(&[Choice::Keep, Choice::Intended]));
        world.model.borrow_mut().attempts[attempt].was_held = true;
        match command(world, move |client| client.recover(invocation(Style::Plain), Some(path), Some(choice)))
        {
            Ok(_) => trace::count(&format!(
                "held: {}",
                held.reason.split(", so its target").next().unwrap_or_default()
            )),
            // Asking made the writer look at the evidence again.
            Err(failure) if failure.message.contains("is not held") => {
                trace::count("held: until the disk worked again");
                world.model.borrow_mut().attempts[attempt].was_held = false;
            }
            Err(failure) => fail(format!("stuck: a hold cannot be ended: {}", failure.message)),
        }
    }
}

/// Each change in history, with the lines that it added.
fn history(world: &'static World) -> Vec<(Option<String>, String)> {
    let query = shoal_core::api::commands::LogQuery { path: None, session: None, limit: 500 };
    let log = demand(world, |client| client.log(invocation(Style::Json), query));
    let change = |Event { author, kind, .. }| {
        let EventKind::Changed(change) = kind else { return None };
        let subject = DiffSubject::Change(change.id);
        let patch = demand(world, move |client| client.diff(invocation(Style::Plain), subject, false));
        Some((author.map(|author| author.session), patch))
    };
    serde_json::from_str::<Vec<Event>>(&log)
        .expect("it is a list of events")
        .into_iter()
        .filter_map(change)
        .collect()
}

/// An outside save may be missing only from a file that was held, and then history has it.
pub fn check_saves(world: &'static World) {
    let missing = world.model.borrow().missing_saves();
    let any_held = world.model.borrow().attempts.iter().any(|attempt| attempt.was_held);
    let history = if missing.is_empty() || !any_held { Vec::new() } else { history(world) };
    for token in missing {
        if !history.iter().any(|(_, patch)| patch.contains(&token)) {
            fail(format!("lost: the outside save {token} is in neither its file nor history"));
        }
        trace::count("file: an outside save was found in history");
    }
}

/// Every acknowledged edit is one change by its session, and no refused one is any.
pub fn check_history(world: &'static World) {
    let history = history(world);
    for attempt in world.model.borrow().attempts.iter().filter(|attempt| !attempt.was_held) {
        let (Some(session), Effect::Insert { .. }) = (attempt.session, &attempt.effect) else { continue };
        let (author, line) = (Some(format!("s{session}")), format!("\n+{}\n", attempt.token));
        let found = history.iter().filter(|(by, patch)| *by == author && patch.contains(&line)).count();
        attempt.expect(found, "history");
        if attempt.verdict == Verdict::Applied {
            trace::count("file: an edit was found in history");
        }
    }
}
