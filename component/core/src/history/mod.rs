//! Reads the writer's history, and works out whose work a file holds.

mod damage;
mod restore;
mod undo;

use std::collections::BTreeMap;

use shoal_views::{Text, reapply, survives};
use shoal_wire::history::{Change, Event, EventKind, Log, Page, ReadChange, Side};
use shoal_wire::limits::EVENTS_PER_PAGE_MAX;
use shoal_wire::sessions::Author;
use shoal_wire::{Code, Hash, Refusal, Splice};

pub use damage::Baselines;
pub use restore::{Restore, Restored, Whose};
pub use undo::Undone;

use crate::failure::Result;
use crate::files::{Action, Current, Decision};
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

/// A file as it is, and as a repair would leave it.
#[derive(Default)]
pub struct Rehearsal {
    pub now: Option<Text>,
    pub then: Option<Text>,
}

impl Rehearsal {
    fn of<T>(current: Current, decision: &Decision<T>) -> Self {
        let then = match decision {
            Decision::Send(Action::Write { result, .. }, ..) => Some(result.clone()),
            Decision::Send(..) => None,
            Decision::Confirm | Decision::Leave(_) => current.text.clone(),
        };
        Self { now: current.text, then }
    }
}

/// A file with some work taken out.
pub struct TakenOut {
    pub text: Option<Text>,
    /// Whether later changes overlapped some of that work, which then stayed.
    pub overlapped: bool,
}

impl TakenOut {
    /// Reverses the step from `before` to `after`, and leaves what later changes overlap.
    fn reverse(&mut self, before: Option<Text>, after: Option<Text>) {
        if self.text == after {
            self.text = before;
        } else if let (Some(before), Some(after), Some(current)) = (&before, &after, &self.text) {
            let undone = reapply(after, before, current);
            self.overlapped |= !undone.overlaps.is_empty();
            self.text = Some(undone.result);
        } else if self.text != before {
            // Another has since changed a file that the step made, or made one that it deleted.
            self.overlapped |= self.text.is_some();
        }
    }

    /// A file that the work made would not be there at all without it, whoever has added to it.
    fn without(self, made_it: bool) -> Option<Text> {
        self.text.filter(|_| !(made_it && self.overlapped))
    }
}

fn made_it(runs: &[Run]) -> bool {
    runs.last().is_some_and(|run| run.oldest.before.is_none())
}

fn is_text(text: &Text) -> bool {
    text.check().is_ok()
}

fn renamed(to: &str) -> Refusal {
    let cause = format!("it has been renamed to \"{}\", with the work in it", quote::inline(to));
    Refusal::new(Code::VersionConflict, cause)
}

fn hash_of(text: Option<&Text>) -> Option<Hash> {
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
    let inserted = Text::unchecked(new[at..new.len() - kept].into());
    let splice = Splice { at, removed: old.len() - kept - at, inserted: new.len() - kept - at };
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

    /// What an outside program left may not be text.
    pub(crate) async fn version(&self, change: &Change, side: Side) -> Result<Option<Text>> {
        let Some(hash) = (if side == Side::Before { change.before } else { change.after }) else {
            return Ok(None);
        };
        let Answer { tail, .. } = self.call(&ReadChange { change: change.id, side }).await?;
        let text = Text::unchecked(tail);
        text.assume_hash(hash);
        Ok(Some(text))
    }

    /// Reverses the runs, newest first.
    pub(crate) async fn take_out(&self, runs: &[Run<'_>], text: Option<Text>) -> Result<TakenOut> {
        let mut taken = TakenOut { text, overlapped: false };
        for run in runs.iter().filter(|run| run.oldest.before != run.newest.after) {
            let now = hash_of(taken.text.as_ref());
            if now != run.oldest.before {
                let before = self.version(run.oldest, Side::Before).await?;
                let after = match now == run.newest.after {
                    true => taken.text.clone(),
                    false => self.version(run.newest, Side::After).await?,
                };
                taken.reverse(before, after);
            }
        }
        Ok(taken)
    }

    /// The file as it would be without the runs.
    async fn without_work(&self, runs: &[Run<'_>], text: Option<Text>) -> Result<Option<Text>> {
        Ok(self.take_out(runs, text).await?.without(made_it(runs)))
    }
}
