//! One project's view. Its cost does not grow with the project's history.

use shoal_wire::delegation::person::{ClientSessions, ListDelegated};
use shoal_wire::feed::Filter;
use shoal_wire::history::Log;
use shoal_wire::peers::{Peer, Viewer};
use shoal_wire::sessions::{SessionKind, SessionState, TurnEnd};

use super::timeline::Timeline;
use super::{bound, concerns, delegated, name_of, status};
use crate::api::panel::{Action, Claim, Lane, LaneKind, Offer, Project, Repair, Status, Tone};
use crate::failure::Result;
use crate::{Client, quote};

const EVENTS_MAX: usize = 100;
const SESSIONS_MAX: usize = 100;
const CLAIMS_MAX: usize = 50;
const CONCERNS_MAX: usize = 20;

fn is_live(peer: &Peer) -> bool {
    !matches!(peer.info.state, SessionState::Offline | SessionState::Archived)
}

/// A live session, other than the blank one that dsh keeps ready for a new conversation.
fn is_agent(peer: &Peer) -> bool {
    let info = &peer.info;
    let is_blank = info.state == SessionState::Idle && info.last_turn.is_none() && info.title.is_none();
    is_live(peer) && (info.kind == SessionKind::Peer || info.kind == SessionKind::Dsh && !is_blank)
}

/// What a person can do to reach a session.
pub fn contact(peer: &Peer) -> Vec<Offer> {
    let info = &peer.info;
    let opens = info.kind == SessionKind::Dsh && info.parent.is_none();
    let reads =
        info.kind != SessionKind::Local && info.parent.is_none() && info.state != SessionState::Archived;
    let offers = [(opens, Offer::Open(info.id.clone())), (reads, Offer::Message(info.id.clone()))];
    offers.into_iter().filter_map(|(offered, offer)| offered.then_some(offer)).collect()
}

fn statuses(peer: &Peer) -> Vec<Status> {
    let state = &peer.info.state;
    let mishap = match peer.info.last_turn {
        _ if peer.cut_off => Some(status(&"cut_off", Tone::Warning)),
        Some(end @ TurnEnd::Failed) => Some(status(&end, Tone::Danger)),
        Some(end @ TurnEnd::Interrupted) => Some(status(&end, Tone::Warning)),
        _ => None,
    };
    match state {
        SessionState::Running | SessionState::Waking => vec![status(state, Tone::Busy)],
        SessionState::Waiting => vec![status(state, Tone::Warning)],
        _ => [status(state, Tone::Quiet)].into_iter().chain(mishap).collect(),
    }
}

fn lane(peer: &Peer, root: &str, groups: &[ClientSessions], has_changes: bool) -> Lane {
    let info = &peer.info;
    let kind = match info.kind {
        SessionKind::Dsh if info.parent.is_some() => LaneKind::Subagent,
        SessionKind::Dsh => LaneKind::Dsh,
        SessionKind::Peer => LaneKind::Peer,
        SessionKind::Local => LaneKind::Plugin,
    };
    let mut offers = contact(peer);
    offers.extend(has_changes.then(|| Offer::Repair(Repair::Undo(info.id.clone()))));
    if kind == LaneKind::Dsh {
        offers.extend(delegated::adoptions(&info.id, groups));
    }
    Lane {
        id: info.id.clone(),
        kind,
        title: info.title.as_deref().map(quote::inline),
        statuses: statuses(peer),
        summary: peer.summary.as_deref().map(quote::inline),
        worktree: (info.workspace.root != root).then(|| quote::inline(&info.workspace.root)),
        claims: peer.claims.iter().map(|path| quote::path_from(root, path)).collect(),
        waiting_mail: peer.waiting_mail as u32,
        offers,
    }
}

impl Client {
    pub(super) async fn project_view(&self, directory: &str) -> Result<Project> {
        let mut events =
            self.events(Log { directory: directory.into(), ..Log::default() }, EVENTS_MAX).await?;
        events.reverse();
        // A snapshot's own events include each change of state, which would crowd out the rest.
        let no_events = Filter { topics: Some(Vec::new()), ..Filter::default() };
        let mut snapshot = self.whole_snapshot(Viewer::Person(directory.into()), no_events).await?;
        let mut groups = self.call(&ListDelegated {}).await?.reply;
        let losses = self.losses_in(&events).await?;
        let Timeline { marks, lanes: marked } = Timeline::of(&events, &snapshot, &losses);

        let mut concerns = concerns::list(&snapshot, &losses, &groups);
        let attention = concerns.len() as u32;
        let protected = snapshot.sessions.iter().filter(|peer| is_agent(peer)).count() as u32;

        let is_marked = |peer: &Peer| marked.iter().any(|lane| lane.id == peer.info.id);
        snapshot.sessions.retain(|peer| is_agent(peer) || is_marked(peer) || peer.waiting_mail > 0);
        // Neither key moves with a turn, so lanes keep their places.
        snapshot
            .sessions
            .sort_by_cached_key(|peer| (!is_live(peer), peer.info.title.as_deref().map(str::to_lowercase)));
        let mut omitted = bound(&mut concerns, CONCERNS_MAX)
            + bound(&mut snapshot.sessions, SESSIONS_MAX)
            + bound(&mut snapshot.claims, CLAIMS_MAX);

        let root = &snapshot.workspace.root;
        let describe = |peer: &Peer| {
            let undoable = marked.iter().any(|lane| lane.id == peer.info.id && !lane.offers.is_empty());
            lane(peer, root, &groups, undoable || !peer.changed.is_empty())
        };
        let mut lanes: Vec<Lane> = snapshot.sessions.iter().map(describe).collect();
        lanes.extend(
            marked.into_iter().filter(|lane| snapshot.sessions.iter().all(|peer| peer.info.id != lane.id)),
        );
        let claims = snapshot.claims.iter().map(|claim| Claim {
            path: quote::path_from(root, &claim.path),
            holder: name_of(&claim.holder),
            purpose: claim.purpose.as_deref().map(quote::inline),
            offers: vec![Offer::Act(Action::BreakClaim(claim.path.clone()))],
        });
        omitted += delegated::trim(&mut groups);
        let (claims, groups) = (claims.collect(), groups.iter().map(delegated::group).collect());
        Ok(Project { protected, attention, concerns, lanes, marks, claims, groups, omitted })
    }
}
