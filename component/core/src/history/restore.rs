//! Brings lost work back into a file, keeping what has changed since.

use std::iter::successors;

use shoal_views::{Text, reapply};
use shoal_wire::history::{Cause, Change, Side};
use shoal_wire::{Code, Refusal};

use super::{Recorded, Rehearsal, action, hash_of, holds, is_text, or_empty, renamed, runs};
use crate::failure::Result;
use crate::files::{Current, Decision, FileTurn};
use crate::quote;

/// How many earlier losses in one file are looked at.
const OLDER_LOSSES_MAX: usize = 8;

#[derive(Clone, Copy)]
pub enum Whose<'a> {
    /// Just this change.
    Change(u64),
    /// This session's work, as it stood after its newest change.
    Session(&'a str),
    /// The work of those who changed the file last, before anything outside Shoal did.
    Latest,
}

impl Whose<'_> {
    fn covers(self, one: &Recorded) -> bool {
        match self {
            Self::Change(id) => one.change.id == id,
            Self::Session(id) => one.is_by(id),
            Self::Latest => one.author.is_some(),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Restore<'a> {
    pub whose: Whose<'a>,
    /// Replace later changes that overlap the work.
    pub force: bool,
    /// This very file was asked for, not just a directory that holds it.
    pub named: bool,
}

pub struct Restored {
    /// The newest change of the work that came back.
    pub source: Recorded,
    /// `None` if the file already held the work.
    pub change: Option<u64>,
    /// Older work is missing too, which the next restore of this file would bring back.
    pub more: bool,
}

impl Restored {
    fn of(source: &Recorded, more: bool) -> Self {
        Self { source: source.clone(), change: None, more }
    }
}

/// The step from a file without some work to the file with it.
struct Work<'a> {
    from: Option<Text>,
    to: Option<Text>,
    /// The file's changes since, newest first.
    later: &'a [Recorded],
}

impl Work<'_> {
    fn is_in(&self, text: Option<&Text>) -> bool {
        holds(self.from.as_ref(), self.to.as_ref(), text)
    }

    /// The changes made outside Shoal since, oldest first.
    fn outside_changes(&self) -> impl Iterator<Item = &Change> {
        self.later.iter().rev().filter(|one| one.author.is_none()).map(|one| &one.change)
    }
}

impl FileTurn<'_> {
    pub async fn restore(&self, request: Restore<'_>) -> Result<Restored> {
        let published = self.publish(async |current| self.decide_restore(request, current).await).await?;
        if published.change.is_some() {
            // The caller did not write this text, so it must read it before it replaces it.
            self.client.files.views.borrow_mut().require_reread(&self.call.session, &self.target.path);
        }
        Ok(Restored { change: published.change, ..published.decided })
    }

    /// What [`Self::restore`] would do now. It changes nothing.
    pub async fn rehearse_restore(&self, request: Restore<'_>) -> Result<Rehearsal> {
        let current = self.inspect().await?;
        let decision = self.decide_restore(request, &current).await?;
        Ok(Rehearsal::of(current, &decision))
    }

    async fn decide_restore(&self, request: Restore<'_>, current: &Current) -> Result<Decision<Restored>> {
        if current.state.is_none() {
            return Ok(Decision::Confirm);
        }
        let (text, mut changes) =
            (current.text.as_ref(), self.client.changes_of_file(&self.target.path).await?);
        if let Whose::Change(id) = request.whose
            && changes.iter().all(|recorded| recorded.change.id != id)
        {
            changes.extend(
                Some(self.client.read_change(id).await?).filter(|old| old.change.path == self.target.path),
            );
        }
        if let Some(last) = changes.iter().find(|one| one.author.is_some())
            && text.is_none()
            && stays_removed(&last.change, request)?
        {
            return Ok(Decision::Leave(Restored::of(last, false)));
        }
        let anchors = anchors(&changes, request);
        let Some(&newest) = anchors.first() else {
            let path = quote::inline(&self.target.display_path);
            return Err(Refusal::new(
                Code::InvalidArgument,
                format!("history has no such change to \"{path}\""),
            ));
        };
        let mut found = None;
        for &anchor in &anchors {
            let work = self.work_at(&changes, anchor, request.whose).await?;
            // Older work that sessions have since replaced was not lost.
            if anchor == newest || self.was_taken(&work).await? {
                let wanted = self.with_work(&work, text, request.force).await?;
                found = (wanted.as_ref() != text).then_some((anchor, wanted));
            }
            if found.is_some() {
                break;
            }
        }
        if found.is_none() && request.named {
            found = self.older_loss(&changes, newest, request.whose, text).await;
        }
        let (anchor, wanted) = found.unwrap_or((newest, text.cloned()));
        let source = &changes[anchor];
        let Some(action) = action(text, wanted.clone()) else {
            return Ok(Decision::Leave(Restored::of(source, false)));
        };
        let more = self.older_loss(&changes, anchor, request.whose, wanted.as_ref()).await.is_some();
        Ok(Decision::Send(action, Cause::Restore(source.change.id), Restored::of(source, more)))
    }

    /// The newest work before `anchor` that was lost and can come back, and the file with it. An earlier loss
    /// may have been meant, so each takes a restore of its own.
    async fn older_loss(
        &self,
        changes: &[Recorded],
        anchor: usize,
        whose: Whose<'_>,
        current: Option<&Text>,
    ) -> Option<(usize, Option<Text>)> {
        let step_back =
            |&at: &usize| before_outside_change(changes, at, whose, matches!(whose, Whose::Session(_)));
        let is_candidate = |&at: &usize| {
            let Change { id, after, .. } = changes[at].change;
            after.is_some() && changes[..at].iter().all(|later| later.change.cause != Cause::Restore(id))
        };
        for at in successors(step_back(&anchor), step_back).filter(is_candidate).take(OLDER_LOSSES_MAX) {
            let work = self.work_at(changes, at, whose).await.ok()?;
            if !work.is_in(current)
                && self.was_taken(&work).await.ok()?
                && let Ok(wanted) = self.with_work(&work, Some(current?), false).await
                && wanted.as_ref() != current
            {
                return Some((at, wanted));
            }
        }
        None
    }

    async fn work_at<'a>(
        &self,
        changes: &'a [Recorded],
        anchor: usize,
        whose: Whose<'_>,
    ) -> Result<Work<'a>> {
        let (later, earlier) = changes.split_at(anchor);
        let source = &earlier[0];
        let to = self.client.version(&source.change, Side::After).await?;
        let from = match whose {
            _ if to.is_none() => self.client.version(&source.change, Side::Before).await?,
            Whose::Change(_) => self.client.version(&source.change, Side::Before).await?,
            Whose::Session(id) => {
                self.client
                    .without_work(&runs(earlier.iter().filter(|one| one.is_by(id))), to.clone())
                    .await?
            }
            Whose::Latest => {
                let last: Vec<&str> =
                    earlier.iter().map_while(|one| Some(one.author.as_ref()?.session.as_str())).collect();
                let theirs = earlier.iter().filter(|one| last.iter().any(|id| one.is_by(id)));
                self.client.without_work(&runs(theirs), to.clone()).await?
            }
        };
        Ok(Work { from, to, later })
    }

    /// What the file should hold.
    async fn with_work(&self, work: &Work<'_>, current: Option<&Text>, force: bool) -> Result<Option<Text>> {
        let Some(to) = &work.to else {
            // To restore a deletion is to bring the file back, or if something else has, to delete it again.
            return match current {
                None => Ok(work.from.clone()),
                Some(_) if force || hash_of(current) == hash_of(work.from.as_ref()) => Ok(None),
                Some(_) => Err(self.overlap()),
            };
        };
        let current = match current {
            Some(current) if is_text(current) || work.is_in(Some(current)) => current.clone(),
            _ => self.last_text(work).await?.unwrap_or_else(|| to.clone()),
        };
        let from = or_empty(work.from.as_ref());
        if force {
            return Ok(Some(overrule(&from, to, &current)));
        }
        let merged = reapply(&from, to, &current);
        if merged.overlaps.is_empty() {
            return Ok(Some(merged.result));
        }
        // What was added in or beside the work overlaps it too, but took none of it.
        if work.is_in(Some(&current)) {
            return Ok(Some(current));
        }
        // The outside change that took the work gives way to it. Changes made after that one do not.
        let damaged = self.first_damage(work, &current).await?.ok_or_else(|| self.overlap())?;
        let mended = reapply(&damaged, &overrule(&from, to, &damaged), &current);
        mended.overlaps.is_empty().then_some(Some(mended.result)).ok_or_else(|| self.overlap())
    }

    /// Where to start from if the file is gone, or no longer text.
    async fn last_text(&self, work: &Work<'_>) -> Result<Option<Text>> {
        for later in work.later {
            if let Some(text) = self.client.version(&later.change, Side::After).await?.filter(is_text) {
                return Ok(Some(text));
            }
        }
        Ok(None)
    }

    async fn was_taken(&self, work: &Work<'_>) -> Result<bool> {
        for outside in work.outside_changes() {
            if work.is_in(self.client.version(outside, Side::Before).await?.as_ref())
                && !work.is_in(self.client.version(outside, Side::After).await?.as_ref())
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The first text made outside Shoal that lacks the work.
    async fn first_damage(&self, work: &Work<'_>, current: &Text) -> Result<Option<Text>> {
        let lacks = |text: &Text| is_text(text) && !work.is_in(Some(text));
        for outside in work.outside_changes() {
            if let Some(text) = self.client.version(outside, Side::After).await?.filter(lacks) {
                return Ok(Some(text));
            }
        }
        let unrecorded = work.later.iter().all(|one| one.change.after != Some(current.hash()));
        Ok(unrecorded.then(|| current.clone()))
    }

    fn overlap(&self) -> Refusal {
        let path = quote::inline(&self.target.display_path);
        let text = format!(
            "later changes to \"{path}\" overlap that work, so nothing was restored. Edit the file as it is now, or \
             have the person run `shoal restore --force`."
        );
        Refusal::new(Code::VersionConflict, text)
    }
}

/// Whether a missing file should stay so, given the last change that a session made to it.
fn stays_removed(last: &Change, request: Restore) -> Result<bool> {
    if last.after.is_some() || matches!(request.whose, Whose::Change(_)) {
        return Ok(false);
    }
    match &last.renamed_to {
        Some(to) if request.named && !request.force => Err(renamed(to)),
        _ => Ok(!request.named || matches!(last.cause, Cause::Restore(_))),
    }
}

/// Applies `from` -> `to` to `current`, and lets it win where they overlap.
fn overrule(from: &Text, to: &Text, current: &Text) -> Text {
    // An emptied file has not chosen to drop the BOM, or to end in a newline.
    if current.as_bytes().is_empty() { to.clone() } else { reapply(from, current, to).result }
}

/// Where the work may stand in a file's changes: at the newest that fits, or, if that is intact, at the newest
/// before the outside change that preceded it.
fn anchors(changes: &[Recorded], Restore { whose, named, .. }: Restore) -> Vec<usize> {
    let Some(newest) = changes.iter().position(|one| whose.covers(one)) else { return Vec::new() };
    // What was done to a finished session's work was most likely meant, unless the file is asked for.
    let earlier = before_outside_change(changes, newest, whose, named);
    // What was just restored needs no second try.
    let restored = matches!(changes[newest].change.cause, Cause::Restore(_));
    [Some(newest), earlier.filter(|_| !restored)].into_iter().flatten().collect()
}

/// The newest work before the outside change that preceded `anchor`. Without `any`, an outside change counts
/// only if a live session had work in the file.
fn before_outside_change(changes: &[Recorded], anchor: usize, whose: Whose, any: bool) -> Option<usize> {
    let mut older = changes.iter().enumerate().skip(anchor);
    older.find(|(_, one)| one.author.is_none() && (any || !one.change.affected.is_empty()))?;
    older.find(|(_, one)| whose.covers(one)).map(|(at, _)| at)
}
