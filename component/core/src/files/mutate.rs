//! A caller's edit, write, deletion or rename, planned on what it knew.

use shoal_views::{self as views, Context, Plan, Text};
use shoal_wire::feed::NoteConflict;
use shoal_wire::files::FileState;
use shoal_wire::history::Cause;
use shoal_wire::limits::FILE_BYTES_MAX;
use shoal_wire::{Code, Refusal};

use super::authors;
use super::operation::cannot_change;
use super::publish::{Action, Current, Decision, FileTurn, Published};
use super::reads::call_reader;
use crate::api::files::{Basis, Change, Extent, Mutation, Target};
use crate::api::runtime::Ticket;
use crate::api::sessions::Call;
use crate::failure::Result;
use crate::{Client, quote};

pub struct Planned {
    /// Whose view it was planned on.
    reader: String,
    plan: Plan,
    pub note: Option<String>,
}

impl Client {
    pub fn mutate(&self, call: Call, target: Target, change: Change, basis: Basis, extent: Extent) -> Ticket {
        self.start(async move |client, cancel| {
            let content;
            let change = match change {
                Change::Edit(ref edit) => views::Change::Edit {
                    old: &edit.old_text,
                    new: &edit.new_text,
                    replace_all: edit.everywhere,
                },
                Change::Write(bytes) => {
                    content = as_content(bytes, &target)?;
                    views::Change::Write { content: &content }
                }
            };
            let turn = client.file_turn(&call, &target, &cancel).await?;
            let Published { decided: Planned { plan, note, .. }, before, .. } =
                turn.apply(&change, basis).await?;
            let (old, after) = match extent {
                Extent::Window => plan.window(),
                Extent::Whole => (display(before.as_ref()), display(plan.result.as_ref())),
            };
            Ok(Mutation { before: before.map(|_| old), after, note })
        })
    }
}

impl FileTurn<'_> {
    pub async fn apply(&self, change: &views::Change<'_>, basis: Basis) -> Result<Published<Planned>> {
        let published = self.publish(async |current| self.decide(change, basis, current)).await?;
        self.remember(&published.decided);
        Ok(published)
    }

    /// A rename changes no content, so it needs no view. The caller may edit the file under its new name.
    pub async fn rename(&self, to: &Target) -> Result<Option<u64>> {
        let decide = async |current: &Current| match current.state {
            None => Ok(Decision::Confirm),
            Some(_) => {
                current.require_text(self.target)?;
                Ok(Decision::Send(Action::Rename(to.clone()), Cause::Ordinary, ()))
            }
        };
        let Published { before, change, .. } = self.publish(decide).await?;
        let (session, path) = (&self.call.session, &self.target.path);
        let mut views = self.client.files.views.borrow_mut();
        views.end_view(session, &to.path);
        if let (Some(_), Some(text)) = (views.last_seen(session, path), before) {
            views.saw(session, &to.path, &text, 1, &[], self.call.position);
        }
        views.end_view(session, path);
        views.end_view(&call_reader(self.call), path);
        Ok(change)
    }

    fn decide(
        &self,
        change: &views::Change<'_>,
        basis: Basis,
        current: &Current,
    ) -> Result<Decision<Planned>> {
        current.require_text(self.target)?;
        let reader = self.reader(basis, current);
        let planned = match &current.state {
            Some(state) => self.plan_confirmed(reader, change, current.text.as_ref(), state)?,
            None => match self.plan_on_cache(reader, change, current.text.as_ref()) {
                Some(planned) => planned,
                None => return Ok(Decision::Confirm),
            },
        };
        let Plan { splices, inserted, result, .. } = &planned.plan;
        let action = match result.clone() {
            Some(result) => Action::Write { splices: splices.clone(), inserted: inserted.clone(), result },
            None => Action::Remove,
        };
        let cause = if planned.plan.merged() { Cause::Merged } else { Cause::Ordinary };
        Ok(Decision::Send(action, cause, planned))
    }

    /// Only a plain success may rest on the cache: all else has to name who changed the file.
    fn plan_on_cache(
        &self,
        reader: String,
        change: &views::Change<'_>,
        text: Option<&Text>,
    ) -> Option<Planned> {
        let (views, path) = (self.client.files.views.borrow(), &self.target.path);
        if text.is_none() && views.last_seen(&reader, path).is_some() {
            return None;
        }
        let context = Context { secret: true, ..Context::default() };
        let plan = views.plan(&reader, path, text, change, &context).ok()?;
        (!plan.merged()).then_some(Planned { reader, plan, note: None })
    }

    fn plan_confirmed(
        &self,
        reader: String,
        change: &views::Change<'_>,
        text: Option<&Text>,
        state: &FileState,
    ) -> Result<Planned> {
        let (session, path) = (self.session.id(), &self.target.path);
        let mut views = self.client.files.views.borrow_mut();
        let seen = views.last_seen(&reader, path).as_ref().map(Text::hash);
        if let Some(removal) = seen.and_then(|seen| authors::removal(state, seen, session)) {
            views.end_view(&reader, path);
            self.note_conflict(state);
            return Err(self.removed(&removal, text.is_some()));
        }
        if self.session.watch.ran_command_since_read(path) && authors::any_outside(state, seen) {
            views.require_reread(&reader, path);
        }
        let others = authors::others(state, seen, session);
        let shown = quote::inline(&self.target.display_path);
        let context = Context { display_path: &shown, others: &others, secret: state.ignored };
        match views.plan(&reader, path, text, change, &context) {
            Ok(plan) => Ok(Planned { reader, note: plan.note(&context), plan }),
            Err(rejection) => {
                views.reject(&reader, path, &rejection);
                if rejection.code == Code::VersionConflict {
                    self.note_conflict(state);
                }
                Err(Refusal::new(rejection.code, rejection.text))
            }
        }
    }

    fn note_conflict(&self, state: &FileState) {
        let with = authors::latest_other(state, self.session.id());
        let note = NoteConflict { session: self.call.session.clone(), path: self.target.path.clone(), with };
        let session = self.session.clone();
        self.client.spawn(async move |client| client.tell(&session, &note).await);
    }

    fn reader(&self, basis: Basis, current: &Current) -> String {
        let (files, path) = (&self.client.files, &self.target.path);
        match (basis, files.own_reader(self.call, path)) {
            (Basis::View | Basis::Anything, Some(reader)) => reader,
            (Basis::View, None) => self.call.session.clone(),
            (Basis::Anything | Basis::Absence, _) => {
                let mut views = files.views.borrow_mut();
                let reader = blind_reader(self.call);
                views.end_reader(&reader);
                if let (Basis::Anything, Some(text)) = (basis, &current.text) {
                    views.saw_whole(&reader, path, text);
                }
                reader
            }
        }
    }

    fn removed(&self, removal: &str, exists_again: bool) -> Refusal {
        let path = quote::inline(&self.target.display_path);
        let next = match exists_again {
            true => "Another file is there now; read it first.",
            false => "If it should exist all the same, write it again.",
        };
        Refusal::new(
            Code::VersionConflict,
            format!("\"{path}\" was {removal} after you read it. Nothing was changed. {next}"),
        )
    }

    fn remember(&self, Planned { reader, plan, .. }: &Planned) {
        let (path, call) = (&self.target.path, self.call);
        let mut views = self.client.files.views.borrow_mut();
        views.commit(reader, path, plan, call.position);
        self.session.watch.note_read(path);
        self.session.touches.note_read(path);
        if *reader != call.session {
            views.end_reader(&blind_reader(call));
            match &plan.result {
                // The model may go on to edit what its program wrote.
                Some(text) => views.saw(&call.session, path, text, 1, &[], call.position),
                None => views.end_view(&call.session, path),
            }
        }
    }
}

/// Stands for a caller that read nothing. It is made anew for each attempt.
fn blind_reader(call: &Call) -> String {
    format!("{}\0blind", call_reader(call))
}

fn as_content(bytes: Vec<u8>, target: &Target) -> Result<Text> {
    let refuse = |code, cause: String| cannot_change(target, Refusal::new(code, cause));
    if bytes.len() > FILE_BYTES_MAX {
        return Err(refuse(
            Code::PayloadTooLarge,
            format!("the content is over {} MiB", FILE_BYTES_MAX >> 20),
        ));
    }
    views::utf8(&bytes).map_err(|error| refuse(Code::InvalidArgument, format!("the content has {error}")))?;
    Ok(Text::unchecked(bytes))
}

fn display(text: Option<&Text>) -> String {
    text.map(Text::display).unwrap_or_default()
}
