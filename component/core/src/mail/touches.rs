//! Tells a model when a peer changes a file that it has read in this turn.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use shoal_views::{Text, changed_lines};
use shoal_wire::history::{EventKind, ReadChange, Side};
use shoal_wire::peers::Touched;
use shoal_wire::sessions::Author;

use crate::sessions::Session;
use crate::{Client, quote};

/// A larger file is not fetched just to name its lines.
const COMPARED_BYTES_MAX: usize = 1 << 20;
const FILES_NAMED_MAX: usize = 8;
const AUTHORS_NAMED_MAX: usize = 3;

#[derive(Default)]
pub struct Touches {
    read: RefCell<BTreeSet<String>>,
    /// By path: the newest change, and who made those since the model last looked.
    changed: RefCell<BTreeMap<String, (u64, Vec<Author>)>>,
}

impl Touches {
    /// The model has just read or changed the file, and so has met what came before.
    pub fn note_read(&self, path: &str) {
        self.read.borrow_mut().insert(path.into());
        self.changed.borrow_mut().remove(path);
    }

    pub fn note_change(&self, Touched { path, change, author, .. }: Touched) {
        if self.read.borrow().contains(&path) {
            let mut changed = self.changed.borrow_mut();
            let (newest, authors) = changed.entry(path).or_default();
            *newest = change;
            if authors.len() < AUTHORS_NAMED_MAX
                && authors.iter().all(|other| other.session != author.session)
            {
                authors.push(author);
            }
        }
    }

    pub fn clear(&self) {
        self.read.take();
        self.changed.take();
    }
}

impl Client {
    /// Queues one notice for all such changes since the last step.
    pub(crate) async fn tell_touches(&self, session: &Session) {
        let changed = session.touches.changed.take();
        let mut lines = Vec::new();
        for (path, (change, authors)) in changed.iter().take(FILES_NAMED_MAX) {
            if let Some(what) = self.describe_touch(session, path, *change).await {
                lines.push(format!(
                    "{} {what}",
                    authors.iter().map(quote::author).collect::<Vec<_>>().join(" and ")
                ));
            }
        }
        let more = changed.len().saturating_sub(FILES_NAMED_MAX);
        lines.extend((more > 0).then(|| format!("peers changed {more} more files")));
        if !lines.is_empty() {
            let text =
                format!("Since your read, {}. Your edits elsewhere in a file still merge.", lines.join("; "));
            session.notices.borrow_mut().push(text);
        }
    }

    /// `None` if the model has seen that version after all.
    async fn describe_touch(&self, session: &Session, path: &str, change: u64) -> Option<String> {
        let shown = session.shorten(path);
        let seen = self.files.views.borrow().last_seen(session.id(), path);
        let vague = Some(format!("changed {shown}"));
        let Some(seen) = seen.filter(|seen| seen.as_bytes().len() <= COMPARED_BYTES_MAX) else {
            return vague;
        };
        let Ok(answer) = self.call(&ReadChange { change, side: Side::After }).await else { return vague };
        let EventKind::Changed(change) = answer.reply.kind else { return vague };
        match (change.after, change.renamed_to, Text::new(answer.tail)) {
            (None, Some(target), _) => Some(format!("renamed {shown} to {}", session.shorten(&target))),
            (None, None, _) => Some(format!("deleted {shown}")),
            (Some(after), ..) if after == seen.hash() => None,
            (_, _, Ok(now)) => Some(format!("changed {} of {shown}", changed_lines(&seen, &now))),
            (_, _, Err(_)) => vague,
        }
    }
}
