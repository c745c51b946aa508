//! Plans a change on the file's latest bytes and publishes it, again if another got there first.

use shoal_views::{self as views, Context, Plan, Text};
use shoal_wire::files::{FileState, Inspect, PassTurn, Publication, Publish};
use shoal_wire::limits::FILE_BYTES_MAX;
use shoal_wire::{Code, Refusal};

use super::authors;
use super::operation::cannot_change;
use super::reads::call_reader;
use crate::api::files::{Basis, Change, Extent, Mutation, Target};
use crate::api::runtime::Ticket;
use crate::api::sessions::Call;
use crate::failure::Result;
use crate::runtime::{Answer, Cancel};
use crate::sessions::Session;
use crate::{Client, quote};

/// Peers cannot cause more than one retry, since a stale client keeps the file's turn. This bounds the race
/// with programs outside Shoal.
const ATTEMPTS_MAX: usize = 8;

/// A file as it is thought to be.
pub struct Current {
    pub text: Option<Text>,
    /// Present if the writer has just confirmed the text.
    pub state: Option<FileState>,
}

/// One change on its way to one file.
struct Attempt<'a> {
    client: &'a Client,
    session: &'a Session,
    call: &'a Call,
    target: &'a Target,
    change: views::Change<'a>,
    basis: Basis,
}

/// A change that is on disk.
pub struct Landed {
    pub plan: Plan,
    pub before: Option<Text>,
    pub note: Option<String>,
}

impl Client {
    pub fn mutate(&self, call: Call, target: Target, change: Change, basis: Basis, extent: Extent) -> Ticket {
        self.start(async move |client, cancel| {
            let change = match &change {
                Change::Edit(edit) => {
                    views::Change::Edit { old: &edit.old_text, new: &edit.new_text, replace_all: edit.everywhere }
                }
                Change::Write(content) => views::Change::Write { content: as_content(content, &target)? },
            };
            let Landed { plan, before, note } = client.land(&call, &target, change, basis, &cancel).await?;
            let (old, after) = match extent {
                Extent::Window => plan.window(),
                Extent::Whole => (display(before.as_ref()), display(plan.result.as_ref())),
            };
            Ok(Mutation { before: before.map(|_| old), after, note })
        })
    }

    pub(crate) async fn land(
        &self,
        call: &Call,
        target: &Target,
        change: views::Change<'_>,
        basis: Basis,
        cancel: &Cancel,
    ) -> Result<Landed> {
        if self.shutting_down.get() {
            return Err(cannot_change(target, Refusal::new(Code::OperationAborted, "this process is shutting down")));
        }
        let session = &self.sessions.get(&call.session)?;
        let _turn = cancel.guard(self.files.turn(&target.path)).await?;
        self.require_settled(session).await?;
        Attempt { client: self, session, call, target, change, basis }.run(cancel).await
    }

    /// Asks the writer what the file holds now.
    pub(crate) async fn inspect(&self, session: &Session, target: &Target) -> Result<Current> {
        let cached = self.files.views.borrow().latest(&target.path);
        let inspect = Inspect {
            session: session.info.id.clone(),
            path: target.path.clone(),
            known: cached.as_ref().map(Text::hash),
        };
        let answer = self.ask_as(session, &inspect).await.map_err(|error| cannot_change(target, error.into()))?;
        if answer.reply.hash.is_some() && answer.reply.hash == inspect.known {
            return Ok(Current { text: cached, state: Some(answer.reply) });
        }
        self.adopt(target, answer.reply, answer.tail)
    }

    /// Takes in the bytes that the writer found.
    pub(crate) fn adopt(&self, target: &Target, state: FileState, bytes: Vec<u8>) -> Result<Current> {
        let Some(hash) = state.hash else { return Ok(Current { text: None, state: Some(state) }) };
        let text = Text::new(bytes)
            .map_err(|cause| cannot_change(target, Refusal::new(Code::FsNotText, cause.to_string())))?;
        text.assume_hash(hash);
        Ok(Current { text: Some(self.files.views.borrow_mut().intern(&target.path, text)), state: Some(state) })
    }
}

impl Attempt<'_> {
    async fn run(&self, cancel: &Cancel) -> Result<Landed> {
        let Self { client, session, target, .. } = *self;
        // The writer checks the hash anyway, so the cached bytes save a round trip when they are right.
        let mut current = Current { text: client.files.views.borrow().latest(&target.path), state: None };
        let mut holds_turn = false;
        let mut attempts = 0..ATTEMPTS_MAX;
        let failure = loop {
            let (reader, plan, note) = match self.plan(&current) {
                Ok(Some(planned)) => planned,
                Ok(None) => {
                    current = client.inspect(session, target).await?;
                    continue;
                }
                Err(refusal) => break refusal,
            };
            if let Err(cancelled) = cancel.guard(async {}).await {
                break cancelled;
            }
            if attempts.next().is_none() {
                break cannot_change(target, Refusal::new(Code::FileBusy, "another program keeps rewriting it"));
            }
            match self.publish(&current, &plan).await? {
                Some(Answer { reply: Publication::Committed(committed), .. }) => {
                    if let (Some(text), Some(hash)) = (&plan.result, committed.hash) {
                        text.assume_hash(hash);
                    }
                    self.remember(&reader, &plan);
                    return Ok(Landed { plan, before: current.text, note });
                }
                Some(Answer { reply: Publication::Stale(state), tail }) => {
                    holds_turn = true;
                    match client.adopt(target, state, tail) {
                        Ok(fresh) => current = fresh,
                        Err(refusal) => break refusal,
                    }
                }
                None => {}
            }
        };
        if holds_turn {
            client.tell(session, &PassTurn { session: session.info.id.clone(), path: target.path.clone() }).await;
        }
        Err(failure)
    }

    /// The reader whose view was used, its plan and a note on others' changes. `None` if the answer would
    /// rest on bytes that the writer has not confirmed.
    fn plan(&self, current: &Current) -> Result<Option<(String, Plan, Option<String>)>> {
        let (path, text) = (&self.target.path, current.text.as_ref());
        let reader = self.reader(current);
        let mut views = self.client.files.views.borrow_mut();
        let mut context = Context { display_path: &self.target.display_path, others: "", secret: true };
        let seen = views.last_seen(&reader, path);
        let Some(state) = &current.state else {
            // With no bytes at hand, only a file that the reader never saw can be taken for absent.
            let plan = (text.is_some() || seen.is_none()).then(|| views.plan(&reader, path, text, &self.change, &context));
            return Ok(plan.and_then(Result::ok).filter(|plan| !plan.merged()).map(|plan| (reader, plan, None)));
        };
        let seen = seen.as_ref().map(Text::hash);
        if let Some(removal) = seen.and_then(|seen| authors::removal(state, seen, self.session.id())) {
            views.end_view(&reader, path);
            return Err(self.removed(&removal, text.is_some()));
        }
        let others = authors::others(state, seen, self.session.id());
        (context.others, context.secret) = (&others, state.ignored);
        match views.plan(&reader, path, text, &self.change, &context) {
            Ok(plan) => {
                let note = plan.note(&context);
                Ok(Some((reader, plan, note)))
            }
            Err(rejection) => {
                views.reject(&reader, path, &rejection);
                Err(Refusal::new(rejection.code, rejection.text))
            }
        }
    }

    fn reader(&self, current: &Current) -> String {
        let (files, path) = (&self.client.files, &self.target.path);
        let own = call_reader(self.call);
        match (self.basis, files.own_reader(self.call, path)) {
            (Basis::Absence, _) => files.views.borrow_mut().end_view(&own, path),
            (_, Some(reader)) => return reader,
            (Basis::View, None) => return self.call.session.clone(),
            (Basis::Anything, None) => {
                // A reader of its own for each attempt, which has seen just what is there.
                let blind = format!("{own}\0blind");
                let mut views = files.views.borrow_mut();
                views.end_reader(&blind);
                if let Some(text) = &current.text {
                    views.saw_whole(&blind, path, text);
                }
                return blind;
            }
        }
        own
    }

    fn removed(&self, removal: &str, exists_again: bool) -> Refusal {
        let path = quote::inline(&self.target.display_path);
        let next = match exists_again {
            true => "Another file is there now; read it first.",
            false => "If it should exist all the same, write it again.",
        };
        Refusal::new(Code::VersionConflict, format!("\"{path}\" was {removal} after you read it. Nothing was changed. {next}"))
    }

    async fn publish(&self, current: &Current, plan: &Plan) -> Result<Option<Answer<Publication>>> {
        let Self { client, session, target, .. } = *self;
        let operation = client.next_operation(session, self.call);
        let publish = Publish {
            session: session.info.id.clone(),
            operation: operation.clone(),
            path: target.path.clone(),
            expected: current.text.as_ref().map(Text::hash),
            splices: plan.splices.clone(),
            umask: client.options.umask,
        };
        client.submit(session, &operation, target, &publish, &plan.inserted).await
    }

    fn remember(&self, reader: &str, plan: &Plan) {
        let (path, call) = (&self.target.path, self.call);
        let mut views = self.client.files.views.borrow_mut();
        views.commit(reader, path, plan, call.position);
        if let Some(text) = &plan.result {
            views.intern(path, text.clone());
            // The model may go on to edit what its program wrote.
            if reader != call.session {
                views.saw(&call.session, path, text, 1, &[], call.position);
            }
        }
        if reader != call.session && reader != call_reader(call) {
            views.end_reader(reader);
        }
    }
}

fn as_content<'a>(bytes: &'a [u8], target: &Target) -> Result<&'a str> {
    let refuse = |code, cause: String| cannot_change(target, Refusal::new(code, cause));
    if bytes.len() > FILE_BYTES_MAX {
        return Err(refuse(Code::PayloadTooLarge, format!("the content is over {} MiB", FILE_BYTES_MAX >> 20)));
    }
    str::from_utf8(bytes).map_err(|error| refuse(Code::InvalidArgument, format!("the content has {error}")))
}

fn display(text: Option<&Text>) -> String {
    text.map(Text::display).unwrap_or_default()
}
