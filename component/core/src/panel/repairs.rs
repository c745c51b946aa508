//! Restoring, undoing and settling: first as a preview, then for real.

use shoal_views::Text;
use shoal_wire::recovery::{Choice, Held, ListHeld, ReadHeld};
use shoal_wire::{Code, Hash, Refusal};

use super::change_id;
use crate::api::commands::{self, Invocation, Style};
use crate::api::files::Target;
use crate::api::panel::{Caveat, Fate, Repair, Settlement, Sheet};
use crate::api::runtime::Ticket;
use crate::api::sessions::Call;
use crate::failure::Result;
use crate::history::{Recorded, Rehearsal, Restore, Whose, runs};
use crate::runtime::Cancel;
use crate::{Client, quote};

/// One thing that a preview showed.
enum Step<'a> {
    Restore(Target, Restore<'a>),
    Undo(Target, Vec<Recorded>),
    Settle(Held, commands::Choice),
}

struct Repairing<'a> {
    client: &'a Client,
    directory: &'a str,
    call: &'a Call,
    cancel: &'a Cancel,
}

impl Repairing<'_> {
    fn target(&self, path: &str) -> Target {
        Target { path: path.into(), display_path: quote::path_from(self.directory, path) }
    }

    async fn plan<'r>(&self, repair: &'r Repair) -> Result<(Sheet, Vec<Step<'r>>)> {
        match repair {
            Repair::Restore(work) => self.plan_restore(&work.path, Whose::Session(&work.session)).await,
            Repair::Reapply(id) => {
                let change = self.client.read_change(change_id(id)?).await?.change;
                self.plan_restore(&change.path, Whose::Change(change.id)).await
            }
            Repair::Undo(session) => self.plan_undo(session).await,
            Repair::Settle(settlement) => self.plan_settlement(settlement).await,
        }
    }

    async fn plan_restore<'r>(&self, path: &str, whose: Whose<'r>) -> Result<(Sheet, Vec<Step<'r>>)> {
        let (mut draft, target) = (self.client.draft(self.directory).await?, self.target(path));
        let mut restore = Restore { whose, force: false, named: true };
        let turn = self.client.file_turn(self.call, &target, self.cancel).await?;
        let mut rehearsal = turn.rehearse_restore(restore).await;
        if matches!(rehearsal, Err(Refusal { code: Code::VersionConflict, .. })) {
            restore.force = true;
            rehearsal = turn.rehearse_restore(restore).await;
        }
        drop(turn);
        let fate = draft.add(path, rehearsal, restore.force.then_some(Caveat::Overrules));
        Ok((draft.finish(fate != Fate::Unchanged), vec![Step::Restore(target, restore)]))
    }

    async fn plan_undo(&self, session: &str) -> Result<(Sheet, Vec<Step<'static>>)> {
        let (mut draft, mut steps) = (self.client.draft(self.directory).await?, Vec::new());
        for (path, changes) in self.client.work_of(session, self.directory).await? {
            let target = self.target(&path);
            let turn = self.client.file_turn(self.call, &target, self.cancel).await?;
            let rehearsed = turn.rehearse_undo(&runs(&changes)).await;
            drop(turn);
            let caveat = matches!(rehearsed, Ok((_, true))).then_some(Caveat::Partial);
            if draft.add(&path, rehearsed.map(|(rehearsal, _)| rehearsal), caveat) != Fate::Unchanged {
                steps.push(Step::Undo(target, changes));
            }
        }
        Ok((draft.finish(!steps.is_empty()), steps))
    }

    async fn plan_settlement(
        &self,
        Settlement { path, choice }: &Settlement,
    ) -> Result<(Sheet, Vec<Step<'static>>)> {
        let all = self.client.call(&ListHeld { directory: self.directory.into() }).await?.reply;
        let held = all.into_iter().find(|held| held.files.iter().any(|file| file.path == *path));
        let not_held = || Refusal::new(Code::InvalidArgument, format!("{} is not held", quote::inline(path)));
        let (held, mut draft) = (held.ok_or_else(not_held)?, self.client.draft(self.directory).await?);
        for file in &held.files {
            let versions = async {
                let now = self.held_version(&file.path, Choice::Keep).await?;
                Ok(Rehearsal { now, then: self.held_version(&file.path, (*choice).into()).await? })
            };
            draft.add(&file.path, versions.await, None);
        }
        // A file that cannot be shown has no versions in the draft, so the evidence is sealed too.
        let mut sheet = draft.finish(true);
        let evidence = serde_json::to_vec(&(&sheet.seal, &held.files)).expect("wire types serialize");
        sheet.seal = Some(Hash::of(&evidence).to_string());
        Ok((sheet, vec![Step::Settle(held, *choice)]))
    }

    async fn held_version(&self, path: &str, choice: Choice) -> Result<Option<Text>> {
        let answer = self.client.call(&ReadHeld { path: path.into(), choice }).await?;
        let text = answer.reply.then(|| Text::new(answer.tail)).transpose();
        text.map_err(|cause| Refusal::new(Code::FsNotText, cause.to_string()))
    }

    async fn take(&self, step: Step<'_>) -> Result<()> {
        let Self { client, call, cancel, .. } = self;
        match step {
            Step::Restore(target, restore) => {
                client.file_turn(call, &target, cancel).await?.restore(restore).await.map(drop)
            }
            Step::Undo(target, changes) => {
                client.file_turn(call, &target, cancel).await?.undo(&runs(&changes)).await.map(drop)
            }
            Step::Settle(held, choice) => client.decide(call, &held, choice).await.map(drop),
        }
    }
}

impl Client {
    fn repairing<T: 'static>(
        &self,
        directory: String,
        work: impl AsyncFnOnce(Repairing) -> Result<T> + 'static,
    ) -> Ticket {
        self.start(async move |client, cancel| {
            let invocation = Invocation { directory, style: Style::Plain };
            let (directory, cancel) = (&invocation.directory, &cancel);
            let work = async |call: &Call| work(Repairing { client: &client, directory, call, cancel }).await;
            client.as_person(&invocation, work).await
        })
    }

    pub fn preview_repair(&self, directory: String, repair: Repair) -> Ticket {
        self.repairing(directory, async move |repairing| Ok(repairing.plan(&repair).await?.0))
    }

    pub fn carry_out_repair(&self, directory: String, repair: Repair, seal: String) -> Ticket {
        self.repairing(directory, async move |repairing| {
            let (sheet, steps) = repairing.plan(&repair).await?;
            if sheet.seal != Some(seal) {
                let cause = "the files changed after the preview, so nothing was done. Look at it again";
                return Err(Refusal::new(Code::VersionConflict, cause));
            }
            // One file that is turned away does not hold up the rest.
            let mut refusals = Vec::new();
            for step in steps {
                refusals.extend(repairing.take(step).await.err());
            }
            let causes = quote::list(refusals.iter().map(|refusal| refusal.cause.clone()), " ");
            refusals.first().map_or(Ok(()), |first| Err(Refusal::new(first.code, causes)))
        })
    }
}
