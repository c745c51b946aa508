//! Delegated sessions, and what the person may do with each.

use std::path::Path;

use shoal_wire::delegation::person::ClientSessions;
use shoal_wire::delegation::{Control, DelegatedSession, Status};

use super::{bound, status};
use crate::api::delegation::Intervention;
use crate::api::panel::{Action, ClientGroup, Delegated, Offer, Tone};
use crate::quote;

const SESSIONS_PER_CLIENT_MAX: usize = 20;

fn is_open(session: &DelegatedSession) -> bool {
    session.last_run.as_ref().is_some_and(|(_, status)| !status.is_final())
}

/// Leaves the clients that have sessions, with open tasks first, and counts the sessions that did not fit.
pub fn trim(groups: &mut Vec<ClientSessions>) -> u32 {
    groups.retain(|group| !group.sessions.is_empty());
    let trim = |group: &mut ClientSessions| {
        group.sessions.sort_by_key(|session| !is_open(session));
        bound(&mut group.sessions, SESSIONS_PER_CLIENT_MAX)
    };
    groups.iter_mut().map(trim).sum()
}

pub fn offers(session: &DelegatedSession) -> Vec<Offer> {
    let control =
        if session.control == Control::User { Intervention::Release } else { Intervention::Takeover };
    let unknown = matches!(session.last_run, Some((_, Status::Unknown)));
    let stops = is_open(session) || session.control == Control::User;
    let ways = [Some(control), stops.then_some(Intervention::Stop), unknown.then_some(Intervention::Abandon)];
    let intervene = |how| Offer::Act(Action::Intervene((session.session_id.clone(), how)));
    [Offer::Open(session.session_id.clone())]
        .into_iter()
        .chain(ways.into_iter().flatten().map(intervene))
        .collect()
}

/// A session that no present client owns may be handed to any of them.
pub fn adoptions(session: &str, groups: &[ClientSessions]) -> Vec<Offer> {
    let present = || groups.iter().filter(|group| !group.former);
    let owned = present().flat_map(|group| &group.sessions).any(|other| other.session_id == session);
    let adopt = |group: &ClientSessions| Offer::Act(Action::Adopt((session.into(), group.id.clone())));
    present().filter(|_| !owned).map(adopt).collect()
}

fn tone(status: Status) -> Tone {
    match status {
        Status::Preparing | Status::Queued | Status::Running => Tone::Busy,
        Status::WaitingApproval | Status::WaitingInput | Status::Unknown => Tone::Warning,
        Status::Completed => Tone::Done,
        Status::Failed | Status::Blocked => Tone::Danger,
        Status::Cancelled => Tone::Quiet,
    }
}

fn describe(session: &DelegatedSession, former: bool) -> Delegated {
    let task = session.last_run.as_ref().map(|(_, state)| status(state, tone(*state)));
    let control = (session.control == Control::User).then(|| status(&"taken_over", Tone::Warning));
    let workspace = &session.resources.workspace;
    Delegated {
        session: session.session_id.clone(),
        title: quote::inline(&session.title),
        workspace: quote::inline(
            Path::new(workspace).file_name().and_then(|it| it.to_str()).unwrap_or(workspace),
        ),
        model: quote::inline(&session.resources.selection.model),
        statuses: task.into_iter().chain(control).collect(),
        // There is nobody left to take a former client's session from.
        offers: if former && !is_open(session) {
            vec![Offer::Open(session.session_id.clone())]
        } else {
            offers(session)
        },
    }
}

pub fn group(group: &ClientSessions) -> ClientGroup {
    ClientGroup {
        id: group.id.clone(),
        label: quote::inline(&group.label),
        former: group.former,
        sessions: group.sessions.iter().map(|session| describe(session, group.former)).collect(),
    }
}
