//! Brings lost work back into a file, keeping what has changed since.

use shoal_views::{Text, reapply};
use shoal_wire::history::{Cause, Side};
use shoal_wire::{Code, Refusal};

use super::{Recorded, Rehearsal, action, hash_of, holds, or_empty, runs};
use crate::failure::Result;
use crate::files::{Current, Decision, FileTurn};
use crate::quote;

#[derive(Clone, Copy)]
pub enum Whose<'a> {
    /// Just this change.
    Change(u64),
    /// This session's work, as it stood after its newest change.
    Session(&'a str),
    /// The work of those who changed the file last, before anything outside Shoal did.
    Latest,
}

#[derive(Clone, Copy)]
pub struct Restore<'a> {
    pub whose: Whose<'a>,
    /// Replace later changes that overlap the work.
    pub force: bool,
}

pub struct Restored {
    /// The newest change of the work that came back.
    pub source: Recorded,
    /// `None` if the file already held the work.
    pub change: Option<u64>,
}

/// The step from a file without some work to the file with it.
struct Work<'a> {
    from: Option<Text>,
    to: Option<Text>,
    source: &'a Recorded,
    /// The file's changes since, newest first.
    later: &'a [Recorded],
}

impl FileTurn<'_> {
    pub async fn restore(&self, request: Restore<'_>) -> Result<Restored> {
        let published = self.publish(async |current| self.decide_restore(request, current).await).await?;
        if published.change.is_some() {
            // The caller did not write this text, so it must read it before it replaces it.
            self.client.files.views.borrow_mut().require_reread(&self.call.session, &self.target.path);
        }
        Ok(Restored { source: published.decided, change: published.change })
    }

    /// What [`Self::restore`] would do now. It changes nothing.
    pub async fn rehearse_restore(&self, request: Restore<'_>) -> Result<Rehearsal> {
        let current = self.inspect().await?;
        let decision = self.decide_restore(request, &current).await?;
        Ok(Rehearsal::of(current, &decision))
    }

    async fn decide_restore(&self, request: Restore<'_>, current: &Current) -> Result<Decision<Recorded>> {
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
        let anchors = anchors(&changes, request.whose);
        for &anchor in &anchors {
            let work = self.work_at(&changes, anchor, request.whose).await?;
            if let Some(action) = action(text, self.with_work(&work, text, request.force).await?) {
                return Ok(Decision::Send(
                    action,
                    Cause::Restore(work.source.change.id),
                    work.source.clone(),
                ));
            }
        }
        let path = quote::inline(&self.target.display_path);
        let newest = anchors.first().map(|&anchor| Decision::Leave(changes[anchor].clone()));
        newest.ok_or_else(|| {
            Refusal::new(Code::InvalidArgument, format!("history has no such change to \"{path}\""))
        })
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
        Ok(Work { from, to, source, later })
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
        let current = match (current, work.later.iter().find(|one| one.change.after.is_some())) {
            (Some(current), _) => current.clone(),
            // The file is gone: start from the last that it held.
            (None, Some(last)) => or_empty(self.client.version(&last.change, Side::After).await?.as_ref()),
            (None, None) => return Ok(Some(to.clone())),
        };
        let from = or_empty(work.from.as_ref());
        if force {
            return Ok(Some(overrule(&from, to, &current)));
        }
        let merged = reapply(&from, to, &current);
        if merged.overlaps.is_empty() {
            return Ok(Some(merged.result));
        }
        // The outside change that took the work gives way to it. Changes made after that one do not.
        let damaged = self.first_damage(work, &current).await?.ok_or_else(|| self.overlap())?;
        let mended = reapply(&damaged, &overrule(&from, to, &damaged), &current);
        mended.overlaps.is_empty().then_some(Some(mended.result)).ok_or_else(|| self.overlap())
    }

    /// The first version made outside Shoal that lacks the work.
    async fn first_damage(&self, work: &Work<'_>, current: &Text) -> Result<Option<Text>> {
        let lacks = |text: &Text| !holds(work.from.as_ref(), work.to.as_ref(), Some(text));
        for outside in work.later.iter().rev().filter(|one| one.author.is_none()) {
            if let Some(text) = self.client.version(&outside.change, Side::After).await?.filter(lacks) {
                return Ok(Some(text));
            }
        }
        let unrecorded = work.later.first().unwrap_or(work.source).change.after != Some(current.hash());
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

/// Applies `from` -> `to` to `current`, and lets it win where they overlap.
fn overrule(from: &Text, to: &Text, current: &Text) -> Text {
    reapply(from, current, to).result
}

/// Where the work may stand in a file's changes: at the newest that fits, or, if that is intact, at the newest
/// before the outside change that preceded it.
fn anchors(changes: &[Recorded], whose: Whose) -> Vec<usize> {
    let fits = |one: &Recorded| match whose {
        Whose::Change(id) => one.change.id == id,
        Whose::Session(id) => one.is_by(id),
        Whose::Latest => one.author.is_some(),
    };
    let find = |from: usize, wanted: &dyn Fn(&Recorded) -> bool| {
        Some(from + changes[from..].iter().position(wanted)?)
    };
    let Some(newest) = find(0, &fits) else { return Vec::new() };
    let overwrote_live_work = |one: &Recorded| one.author.is_none() && !one.change.affected.is_empty();
    let earlier = find(newest, &overwrote_live_work).and_then(|outside| find(outside + 1, &fits));
    // What was just restored needs no second try.
    let restored = matches!(changes[newest].change.cause, Cause::Restore(_));
    [Some(newest), earlier.filter(|_| !restored)].into_iter().flatten().collect()
}
