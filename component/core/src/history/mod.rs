//! Reads the writer's history, and works out whose work a file holds.

mod restore;
mod undo;

use std::collections::BTreeMap;

use shoal_views::{Text, reapply, survives};
use shoal_wire::history::{Change, Event, EventKind, Log, Page, ReadChange, Side};
use shoal_wire::limits::EVENTS_PER_PAGE_MAX;
use shoal_wire::sessions::Author;
use shoal_wire::{Code, Hash, Refusal, Splice};

pub use restore::{Restore, Restored, Whose};
pub use undo::Undone;

use crate::failure::Result;
use crate::files::Action;
use crate::runtime::Answer;
use crate::{Client, quote};

/// How far back in one file's history work is traced.
const FILE_CHANGES_MAX: usize = 500;

#[derive(Clone)]
pub struct Recorded {
    /// `None`: it happened outside Shoal.
    pub author: Option<Author>,
    pub change: Change,
}

impl Recorded {
    fn of(event: Event) -> Option<Self> {
        let EventKind::Changed(change) = event.kind else { return None };
        Some(Self { author: event.author, change })
    }

    pub fn is_by(&self, session: &str) -> bool {
        self.author.as_ref().is_some_and(|author| author.session == session)
    }
}

/// Changes that follow each other directly, and so act as one.
pub struct Run<'a> {
    pub oldest: &'a Change,
    pub newest: &'a Change,
}

/// Joins one file's changes into runs. Both are newest first.
pub fn runs<'a>(changes: impl IntoIterator<Item = &'a Recorded>) -> Vec<Run<'a>> {
    let mut runs: Vec<Run> = Vec::new();
    for Recorded { change, .. } in changes {
        match runs.last_mut() {
            Some(run) if run.oldest.before == change.after => run.oldest = change,
            _ => runs.push(Run { oldest: change, newest: change }),
        }
    }
    runs
}

/// A file with some work taken out.
pub struct TakenOut {
    pub text: Option<Text>,
    /// Whether later changes overlapped some of that work, which then stayed.
    pub overlapped: bool,
}

pub fn hash_of(text: Option<&Text>) -> Option<Hash> {
    text.map(Text::hash)
}

fn or_empty(text: Option<&Text>) -> Text {
    text.cloned().unwrap_or_else(|| Text::new(Vec::new()).expect("nothing is text"))
}

/// Whether the step from `from` to `to` is still in `current`.
fn holds(from: Option<&Text>, to: Option<&Text>, current: Option<&Text>) -> bool {
    match (to, current) {
        (Some(to), Some(current)) => survives(&or_empty(from), to, current),
        (to, current) => to.is_none() && current.is_none(),
    }
}

/// What turns `current` into `wanted`; `None` if they are the same.
fn action(current: Option<&Text>, wanted: Option<Text>) -> Option<Action> {
    if hash_of(current) == hash_of(wanted.as_ref()) {
        return None;
    }
    let Some(result) = wanted else { return Some(Action::Remove) };
    let (old, new) = (current.map_or(&[][..], Text::as_bytes), result.as_bytes());
    let at = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    let kept = old[at..].iter().rev().zip(new[at..].iter().rev()).take_while(|(a, b)| a == b).count();
    let inserted = new[at..new.len() - kept].to_vec();
    let splice = Splice { at, removed: old.len() - kept - at, inserted: inserted.len() };
    Some(Action::Write { splices: vec![splice], inserted, result })
}

impl Client {
    /// The newest events that match, newest first.
    pub(crate) async fn events(&self, mut log: Log, most: usize) -> Result<Vec<Event>> {
        let mut events = Vec::new();
        let mut next = Some(Page::Newest);
        while let Some(page) = next.filter(|_| events.len() < most) {
            (log.page, log.limit) = (page, (most - events.len()).min(EVENTS_PER_PAGE_MAX));
            let page = self.call(&log).await?.reply;
            events.extend(page.events);
            next = page.next;
        }
        Ok(events)
    }

    pub(crate) async fn changes(&self, log: Log, most: usize) -> Result<Vec<Recorded>> {
        let events = self.events(Log { changes_only: true, ..log }, most).await?;
        Ok(events.into_iter().filter_map(Recorded::of).collect())
    }

    /// All of a session's changes by path, each newest first.
    pub(crate) async fn work_of(
        &self,
        session: &str,
        directory: &str,
    ) -> Result<BTreeMap<String, Vec<Recorded>>> {
        let log = Log { directory: directory.into(), session: Some(session.into()), ..Log::default() };
        let mut work: BTreeMap<String, Vec<Recorded>> = BTreeMap::new();
        for recorded in self.changes(log, usize::MAX).await? {
            work.entry(recorded.change.path.clone()).or_default().push(recorded);
        }
        if work.is_empty() {
            let cause = format!(
                "history has no change by session {}; `shoal log` lists who changed what",
                quote::inline(session)
            );
            return Err(Refusal::new(Code::SessionNotFound, cause));
        }
        Ok(work)
    }

    async fn changes_of_file(&self, path: &str) -> Result<Vec<Recorded>> {
        let log = Log { directory: path.into(), path: Some(path.into()), ..Log::default() };
        let mut changes = self.changes(log, FILE_CHANGES_MAX).await?;
        changes.retain(|recorded| recorded.change.path == path);
        Ok(changes)
    }

    pub(crate) async fn read_change(&self, id: u64) -> Result<Recorded> {
        let event = self.call(&ReadChange { change: id, side: Side::After }).await?.reply;
        Recorded::of(event)
            .ok_or_else(|| Refusal::new(Code::InvalidArgument, format!("{id} is not a change")))
    }

    pub(crate) async fn version(&self, change: &Change, side: Side) -> Result<Option<Text>> {
        let Some(hash) = (if side == Side::Before { change.before } else { change.after }) else {
            return Ok(None);
        };
        let Answer { tail, .. } = self.call(&ReadChange { change: change.id, side }).await?;
        let text = Text::new(tail)
            .map_err(|cause| Refusal::new(Code::FsNotText, format!("change {}: {cause}", change.id)))?;
        text.assume_hash(hash);
        Ok(Some(text))
    }

    /// Reverses the runs, newest first, and leaves what later changes overlap.
    pub(crate) async fn take_out(&self, runs: &[Run<'_>], mut text: Option<Text>) -> Result<TakenOut> {
        let mut overlapped = false;
        for run in runs.iter().filter(|run| run.oldest.before != run.newest.after) {
            let now = hash_of(text.as_ref());
            if now == run.oldest.before {
                continue;
            }
            let before = self.version(run.oldest, Side::Before).await?;
            if now == run.newest.after {
                text = before;
            } else if let (Some(before), Some(current), Some(_)) = (&before, &text, run.newest.after) {
                let after = self.version(run.newest, Side::After).await?;
                let undone = reapply(&or_empty(after.as_ref()), before, current);
                overlapped |= !undone.overlaps.is_empty();
                text = Some(undone.result);
            } else {
                // Another has since changed a file that the run made, or made one that it deleted.
                overlapped |= text.is_some();
            }
        }
        Ok(TakenOut { text, overlapped })
    }

    /// Whether an outside change took away any of the session's work that the file held until then.
    pub(crate) async fn takes_work(&self, outside: &Change, session: &str) -> Result<bool> {
        let judged = async {
            let changes = self.changes_of_file(&outside.path).await?;
            let own = runs(
                changes.iter().filter(|recorded| recorded.change.id < outside.id && recorded.is_by(session)),
            );
            let with = self.version(outside, Side::Before).await?;
            let without = self.without_work(&own, with.clone()).await?;
            let after = self.version(outside, Side::After).await?;
            let had_work = hash_of(without.as_ref()) != hash_of(with.as_ref());
            Ok(had_work && !holds(without.as_ref(), with.as_ref(), after.as_ref()))
        };
        match judged.await {
            // What is no longer text, or no longer kept, cannot be compared.
            Err(Refusal { code: Code::FsNotText | Code::InvalidArgument, .. }) => Ok(true),
            judged => judged,
        }
    }

    /// The file as it would be without the runs. A file that they made would not be at all, whoever added to it.
    async fn without_work(&self, runs: &[Run<'_>], text: Option<Text>) -> Result<Option<Text>> {
        let taken = self.take_out(runs, text).await?;
        let made_it = runs.last().is_some_and(|run| run.oldest.before.is_none());
        Ok(taken.text.filter(|_| !(made_it && taken.overlapped)))
    }
}
