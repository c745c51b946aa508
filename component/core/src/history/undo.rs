//! Takes one session's changes out of a file.

use shoal_wire::history::Cause;

use super::{Rehearsal, Run, action, renamed};
use crate::failure::Result;
use crate::files::{Current, Decision, FileTurn};

pub struct Undone {
    /// `None` if the file held none of the work that could go.
    pub change: Option<u64>,
    /// Some of the work stayed, because later changes overlap it.
    pub overlapped: bool,
}

impl FileTurn<'_> {
    pub async fn undo(&self, runs: &[Run<'_>]) -> Result<Undone> {
        let published = self.publish(async |current| self.decide_undo(runs, current).await).await?;
        Ok(Undone { change: published.change, overlapped: published.decided })
    }

    /// What [`Self::undo`] would do now, and whether some work would stay. It changes nothing.
    pub async fn rehearse_undo(&self, runs: &[Run<'_>]) -> Result<(Rehearsal, bool)> {
        let current = self.inspect().await?;
        let decision = self.decide_undo(runs, &current).await?;
        let overlapped = matches!(decision, Decision::Send(.., true) | Decision::Leave(true));
        Ok((Rehearsal::of(current, &decision), overlapped))
    }

    async fn decide_undo(&self, runs: &[Run<'_>], current: &Current) -> Result<Decision<bool>> {
        let Some(state) = &current.state else { return Ok(Decision::Confirm) };
        if let (None, Some(last), Some(run)) = (&current.text, state.recent.first(), runs.first())
            && let Some(to) = last.renamed_to.as_ref().filter(|_| last.id > run.newest.id)
        {
            return Err(renamed(to));
        }
        let taken = self.client.take_out(runs, current.text.clone()).await?;
        Ok(match (action(current.text.as_ref(), taken.text), runs.first()) {
            (Some(action), Some(run)) => Decision::Send(action, Cause::Undo(run.newest.id), taken.overlapped),
            _ => Decision::Leave(taken.overlapped),
        })
    }
}
