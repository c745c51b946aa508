//! Work that changes outside Shoal took away.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use shoal_wire::history::{Cause, Event, EventKind};
use shoal_wire::sessions::Author;

use crate::Client;
use crate::api::panel::{Offer, Repair, Work};
use crate::failure::Result;

const JUDGEMENTS_MAX: usize = 10_000;

pub struct Loss {
    /// The outside change.
    pub change: u64,
    pub path: String,
    pub author: Author,
    /// Nobody has restored it, worked past it or dismissed it.
    pub open: bool,
}

impl Loss {
    pub fn restore(&self) -> Offer {
        Offer::Repair(Repair::Restore(Work { path: self.path.clone(), session: self.author.session.clone() }))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    Intact,
    Lost,
    Dismissed,
}

/// By outside change and session, since a judgement reads several versions of the file.
#[derive(Default)]
pub struct Judged {
    verdicts: RefCell<BTreeMap<(u64, String), Verdict>>,
    dismissals: Cell<u64>,
}

impl Judged {
    pub fn dismiss(&self, change: u64) {
        let mut verdicts = self.verdicts.borrow_mut();
        let lost =
            verdicts.iter_mut().filter(|((id, _), verdict)| *id == change && **verdict == Verdict::Lost);
        lost.for_each(|(_, verdict)| *verdict = Verdict::Dismissed);
        self.dismissals.set(self.dismissals.get() + 1);
    }

    pub fn dismissals(&self) -> u64 {
        self.dismissals.get()
    }
}

/// Whether the event brings the session's work in the file back, or is that session going on there.
fn mends(event: &Event, path: &str, session: &str, events: &[Event]) -> bool {
    let EventKind::Changed(change) = &event.kind else { return false };
    let is_own = |event: &Event| event.author.as_ref().is_some_and(|author| author.session == session);
    let restores_own = |source: u64| {
        let is_source = |event: &&Event| matches!(&event.kind, EventKind::Changed(it) if it.id == source);
        events.iter().find(is_source).is_none_or(is_own)
    };
    change.path == path
        && (is_own(event) || matches!(change.cause, Cause::Restore(source) if restores_own(source)))
}

impl Client {
    /// The events are oldest first.
    pub(super) async fn losses_in(&self, events: &[Event]) -> Result<Vec<Loss>> {
        let mut losses = Vec::new();
        for (at, event) in events.iter().enumerate() {
            let EventKind::Changed(change) = &event.kind else { continue };
            for author in change.affected.iter().map(|work| &work.author) {
                let key = (change.id, author.session.clone());
                let known = self.panel.losses.verdicts.borrow().get(&key).copied();
                let verdict = match known {
                    Some(verdict) => verdict,
                    None if self.takes_work(change, &author.session).await? => Verdict::Lost,
                    None => Verdict::Intact,
                };
                let mut verdicts = self.panel.losses.verdicts.borrow_mut();
                verdicts.insert(key, verdict);
                if verdicts.len() > JUDGEMENTS_MAX {
                    verdicts.pop_first();
                }
                if verdict != Verdict::Intact {
                    let mended =
                        events[at..].iter().any(|later| mends(later, &change.path, &author.session, events));
                    let open = verdict == Verdict::Lost && !mended;
                    losses.push(Loss {
                        change: change.id,
                        path: change.path.clone(),
                        author: author.clone(),
                        open,
                    });
                }
            }
        }
        Ok(losses)
    }
}
