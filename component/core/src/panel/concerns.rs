//! What needs the person, the most pressing first.

use shoal_wire::delegation::person::ClientSessions;
use shoal_wire::delegation::{DelegatedSession, Status};
use shoal_wire::feed::Snapshot;
use shoal_wire::peers::Peer;
use shoal_wire::recovery::{Held, HeldFile};
use shoal_wire::sessions::{SessionState, TurnEnd};

use super::losses::Loss;
use super::project::contact;
use super::{delegated, name_of};
use crate::api::commands::Choice;
use crate::api::panel::{Action, Concern, ConcernKind, Likeness, Offer, Repair, Settlement};
use crate::quote;

fn concern(kind: ConcernKind, who: String, offers: Vec<Offer>) -> Concern {
    Concern { kind, who, subject: String::new(), reason: None, evidence: Vec::new(), offers }
}

fn likeness(file: &HeldFile) -> Likeness {
    match file.now {
        now if now == file.intended => Likeness::AsIntended,
        now if now == file.before => Likeness::AsBefore,
        None => Likeness::Absent,
        Some(_) => Likeness::Other,
    }
}

fn of_hold(held: &Held, root: &str) -> Option<Concern> {
    let path = &held.files.first()?.path;
    let settle = |choice| Offer::Repair(Repair::Settle(Settlement { path: path.clone(), choice }));
    let displaced = held.displaced.map(|change| Offer::Inspect(change.to_string()));
    let offers = displaced.into_iter().chain([Choice::Keep, Choice::Before, Choice::Intended].map(settle));
    Some(Concern {
        subject: quote::path_from(root, path),
        reason: Some(quote::inline(&held.reason)),
        evidence: held
            .files
            .iter()
            .map(|file| (quote::path_from(root, &file.path), likeness(file)))
            .collect(),
        ..concern(ConcernKind::Held, name_of(&held.author), offers.collect())
    })
}

fn of_loss(loss: &Loss, root: &str) -> Concern {
    let change = loss.change.to_string();
    let offers = vec![Offer::Inspect(change.clone()), loss.restore(), Offer::Act(Action::Dismiss(change))];
    let subject = quote::path_from(root, &loss.path);
    Concern { subject, ..concern(ConcernKind::Overwritten, name_of(&loss.author), offers) }
}

fn of_session(peer: &Peer) -> Option<Concern> {
    let kind = match (peer.info.state, peer.info.last_turn) {
        (SessionState::Waiting, _) => ConcernKind::Waiting,
        // A subagent's failure is its parent's to deal with.
        (SessionState::Idle, Some(TurnEnd::Failed)) if peer.info.parent.is_none() => ConcernKind::Failed,
        (SessionState::Idle, _) if peer.wake_budget_spent && peer.waiting_mail > 0 => ConcernKind::WakeBudget,
        _ => return None,
    };
    Some(concern(kind, quote::inline(peer.info.title.as_ref().unwrap_or(&peer.info.id)), contact(peer)))
}

fn of_task(session: &DelegatedSession) -> Option<Concern> {
    let unknown = matches!(session.last_run, Some((_, Status::Unknown)));
    unknown
        .then(|| concern(ConcernKind::UnknownTask, quote::inline(&session.title), delegated::offers(session)))
}

pub fn list(snapshot: &Snapshot, losses: &[Loss], groups: &[ClientSessions]) -> Vec<Concern> {
    let root = &snapshot.workspace.root;
    let inbox =
        Concern { subject: snapshot.inbox.to_string(), ..concern(ConcernKind::Inbox, String::new(), vec![]) };
    (snapshot.held.iter().filter_map(|held| of_hold(held, root)))
        .chain(losses.iter().rev().filter(|loss| loss.open).map(|loss| of_loss(loss, root)))
        .chain(snapshot.sessions.iter().filter_map(of_session))
        .chain(groups.iter().flat_map(|group| &group.sessions).filter_map(of_task))
        .chain((snapshot.inbox > 0).then_some(inbox))
        .collect()
}
