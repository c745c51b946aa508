//! Turns events into marks, each on a lane.

use shoal_wire::feed::Snapshot;
use shoal_wire::history::{Cause, Change, Event, EventKind};
use shoal_wire::mail::{COMMAND_LINE, Delivery, Handling, Origin, Record};
use shoal_wire::sessions::Author;

use super::losses::Loss;
use super::status;
use crate::api::panel::{Detail, Lane, LaneKind, Mark, MarkKind, Offer, Repair, Status, Tone};
use crate::commands::PERSON_SESSION_PREFIX;
use crate::quote;

/// No session has an empty id.
const OUTSIDE: &str = "";

#[derive(Default)]
pub struct Timeline {
    pub marks: Vec<Mark>,
    /// Those that the marks touch, with what the events tell of them.
    pub lanes: Vec<Lane>,
}

fn change_kind(change: &Change) -> MarkKind {
    match change {
        Change { cause: Cause::Restore(_), .. } => MarkKind::Restored,
        Change { cause: Cause::Undo(_), .. } => MarkKind::Undone,
        Change { cause: Cause::Merged, .. } => MarkKind::Merged,
        Change { renamed_from: Some(_), .. } => MarkKind::Renamed,
        Change { before: None, .. } => MarkKind::Created,
        Change { after: None, .. } => MarkKind::Deleted,
        _ => MarkKind::Edited,
    }
}

fn mail_status(record: &Record) -> Status {
    match (record.delivery, record.handling) {
        (Delivery::Queued | Delivery::Reconciling, _) => status(&record.delivery, Tone::Busy),
        (Delivery::Rejected | Delivery::Expired, _) => status(&record.delivery, Tone::Danger),
        (Delivery::Delivered, Handling::Pending) => status(&record.delivery, Tone::Quiet),
        (Delivery::Delivered, handling) => status(&handling, Tone::Done),
    }
}

impl Timeline {
    pub fn of(events: &[Event], snapshot: &Snapshot, losses: &[Loss]) -> Self {
        let mut timeline = Self::default();
        timeline.marks = events.iter().filter_map(|event| timeline.mark(event, snapshot, losses)).collect();
        timeline.lanes.sort_by_key(|lane| lane.kind);
        timeline
    }

    fn lane(&mut self, id: &str, title: Option<&str>) -> &mut Lane {
        let (id, kind) = match id {
            OUTSIDE => (id, LaneKind::Outside),
            _ if id == COMMAND_LINE || id.starts_with(PERSON_SESSION_PREFIX) => {
                (COMMAND_LINE, LaneKind::Person)
            }
            _ => (id, LaneKind::Dsh),
        };
        let at = self.lanes.iter().position(|lane| lane.id == id).unwrap_or_else(|| {
            self.lanes.push(Lane {
                id: id.into(),
                kind,
                title: title.map(quote::inline),
                statuses: Vec::new(),
                summary: None,
                worktree: None,
                claims: Vec::new(),
                waiting_mail: 0,
                offers: Vec::new(),
            });
            self.lanes.len() - 1
        });
        &mut self.lanes[at]
    }

    fn lane_of(&mut self, author: Option<&Author>) -> &mut Lane {
        self.lane(author.map_or(OUTSIDE, |it| &it.session), author.and_then(|it| it.title.as_deref()))
    }

    fn mark(&mut self, event: &Event, snapshot: &Snapshot, losses: &[Loss]) -> Option<Mark> {
        let shorten = |path: &str| quote::path_from(&snapshot.workspace.root, path);
        let kind = match &event.kind {
            // The other half of the rename stands for both.
            EventKind::Changed(Change { renamed_to: Some(_), .. }) => return None,
            EventKind::Changed(change) => change_kind(change),
            EventKind::Claimed { .. } => MarkKind::Claimed,
            EventKind::Released { .. } => MarkKind::Released,
            EventKind::Held { .. } => MarkKind::Held,
            EventKind::Decided { .. } => MarkKind::Settled,
            EventKind::Conflict { .. } => MarkKind::Conflict,
            EventKind::Mailed { .. } => MarkKind::Mail,
            _ => return None,
        };
        let lane = match &event.kind {
            EventKind::Mailed { from, .. } => {
                let lane = self.lane(&from.name, from.title.as_deref());
                if from.origin == Origin::Transport {
                    lane.kind = LaneKind::Plugin;
                }
                lane
            }
            _ => self.lane_of(event.author.as_ref()),
        };
        let mut mark = Mark {
            id: event.id.to_string(),
            at: event.at_unix_ms as f64,
            kind,
            lane: lane.id.clone(),
            others: Vec::new(),
            subject: event.kind.path().map(shorten).unwrap_or_default(),
            detail: None,
            statuses: Vec::new(),
            offers: Vec::new(),
        };
        match &event.kind {
            EventKind::Changed(change) => {
                mark.detail = Some(Detail::Change(change.id.to_string()));
                if let Some(author) = &event.author {
                    let undo = Offer::Repair(Repair::Undo(author.session.clone()));
                    match lane.kind {
                        // Each of the person's repairs is a session of its own.
                        LaneKind::Person => mark.offers.push(undo),
                        _ => lane.offers = vec![undo],
                    }
                }
                mark.offers.push(Offer::Repair(Repair::Reapply(change.id.to_string())));
                if let Some(source) = &change.renamed_from {
                    mark.subject = format!("{} → {}", shorten(source), mark.subject);
                }
                let lost = Vec::from_iter(losses.iter().filter(|loss| loss.change == change.id));
                if let Some(first) = lost.first() {
                    (mark.kind, mark.offers) = (MarkKind::Overwritten, vec![first.restore()]);
                    mark.others =
                        lost.iter().map(|loss| self.lane_of(Some(&loss.author)).id.clone()).collect();
                }
            }
            EventKind::Conflict { with: Some(other), .. } => {
                mark.others.push(self.lane_of(Some(other)).id.clone())
            }
            EventKind::Mailed { message, to, preview, .. } => {
                mark.others.push(self.lane(to, None).id.clone());
                mark.subject = quote::inline(&Vec::from_iter(preview.split_whitespace()).join(" "));
                mark.detail = Some(Detail::Message(message.clone()));
                mark.statuses
                    .extend(snapshot.mail.iter().find(|record| record.id == *message).map(mail_status));
            }
            _ => {}
        }
        Some(mark)
    }
}
