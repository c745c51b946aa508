//! Publishes what was decided on a file's latest bytes, deciding again if another got there first.

use futures::lock::OwnedMutexGuard;
use shoal_views::{NotText, Text};
use shoal_wire::files::{Committed, FileState, Inspect, PassTurn, Publication, Publish, Remove, Rename};
use shoal_wire::history::Cause;
use shoal_wire::{Code, Refusal, Splice};
use std::rc::Rc;

use super::operation::cannot_change;
use crate::Client;
use crate::api::files::Target;
use crate::api::sessions::Call;
use crate::failure::Result;
use crate::runtime::{Answer, Cancel};
use crate::sessions::Session;

/// Peers cannot cause more than one retry, since a stale client keeps the file's turn. This bounds the race
/// with programs outside Shoal.
const ATTEMPTS_MAX: usize = 8;

/// A file as it is thought to be.
pub struct Current {
    pub text: Option<Text>,
    /// Present if the writer has just confirmed the text.
    pub state: Option<FileState>,
    /// Only a restore or an undo may change such a file.
    not_text: Option<NotText>,
}

impl Current {
    pub fn require_text(&self, target: &Target) -> Result<()> {
        let refuse = |cause: NotText| cannot_change(target, Refusal::new(Code::FsNotText, cause.to_string()));
        self.not_text.map(refuse).map_or(Ok(()), Err)
    }
}

pub enum Action {
    Write { splices: Vec<Splice>, inserted: Text, result: Text },
    Remove,
    Rename(Target),
}

pub enum Decision<T> {
    /// The answer must not rest on cached bytes.
    Confirm,
    Leave(T),
    Send(Action, Cause, T),
}

pub struct Published<T> {
    pub decided: T,
    pub before: Option<Text>,
    /// `None` if nothing had to change.
    pub change: Option<u64>,
}

/// The right to change one file, among this instance's calls.
pub struct FileTurn<'a> {
    pub client: &'a Client,
    pub session: Rc<Session>,
    pub call: &'a Call,
    pub target: &'a Target,
    cancel: &'a Cancel,
    _held: OwnedMutexGuard<()>,
}

impl Client {
    pub(crate) async fn file_turn<'a>(
        &'a self,
        call: &'a Call,
        target: &'a Target,
        cancel: &'a Cancel,
    ) -> Result<FileTurn<'a>> {
        if self.shutting_down.get() {
            return Err(cannot_change(
                target,
                Refusal::new(Code::OperationAborted, "this process is shutting down"),
            ));
        }
        let session = self.sessions.get(&call.session)?;
        let held = cancel.guard(self.files.turn(&target.path)).await?;
        self.require_settled(&session).await?;
        Ok(FileTurn { client: self, session, call, target, cancel, _held: held })
    }
}

impl FileTurn<'_> {
    pub async fn publish<T>(
        &self,
        decide: impl AsyncFnMut(&Current) -> Result<Decision<T>>,
    ) -> Result<Published<T>> {
        let mut kept_turn = false;
        let result = self.attempts(decide, &mut kept_turn).await;
        if kept_turn {
            let pass = PassTurn { session: self.call.session.clone(), path: self.target.path.clone() };
            self.client.tell(&self.session, &pass).await;
        }
        result
    }

    async fn attempts<T>(
        &self,
        mut decide: impl AsyncFnMut(&Current) -> Result<Decision<T>>,
        kept_turn: &mut bool,
    ) -> Result<Published<T>> {
        // The writer checks the hash anyway, so cached bytes save a round trip whenever they are right.
        let mut current = Current { text: self.cached(), state: None, not_text: None };
        for _ in 0..ATTEMPTS_MAX {
            let (action, cause, decided) = match decide(&current).await? {
                Decision::Confirm => {
                    current = self.inspect().await?;
                    continue;
                }
                Decision::Leave(decided) => {
                    return Ok(Published { decided, before: current.text, change: None });
                }
                Decision::Send(action, cause, decided) => (action, cause, decided),
            };
            self.cancel.guard(async {}).await?;
            let answer = self.send(&current, &action, cause).await?;
            *kept_turn = matches!(answer, Some(Answer { reply: Publication::Stale(_), .. }));
            match answer {
                Some(Answer { reply: Publication::Committed(Committed { change, hash }), .. }) => {
                    // What history put there may not be text.
                    if let (Action::Write { result, .. }, Some(hash), Cause::Ordinary | Cause::Merged) =
                        (action, hash, cause)
                    {
                        result.assume_hash(hash);
                        self.client.files.views.borrow_mut().intern(&self.target.path, result);
                    }
                    return Ok(Published { decided, before: current.text, change });
                }
                Some(Answer { reply: Publication::Stale(state), tail }) => {
                    let found = match (&state.splices, &current.text) {
                        (None, _) => Some(Text::unchecked(tail)),
                        (Some(splices), expected) => {
                            expected.as_ref().and_then(|text| text.spliced(splices, &tail))
                        }
                    };
                    current = match found {
                        Some(text) => self.adopt(state, text),
                        None => self.inspect().await?,
                    };
                }
                None => {}
            }
        }
        Err(cannot_change(self.target, Refusal::new(Code::FileBusy, "another program keeps rewriting it")))
    }

    fn cached(&self) -> Option<Text> {
        self.client.files.views.borrow().latest(&self.target.path)
    }

    pub async fn inspect(&self) -> Result<Current> {
        let cached = self.cached();
        let known = cached.as_ref().map(Text::hash);
        let inspect = Inspect { session: self.call.session.clone(), path: self.target.path.clone(), known };
        let answer = self.client.ask_as(&self.session, &inspect).await;
        let Answer { reply, tail } = answer.map_err(|error| cannot_change(self.target, error.into()))?;
        if known.is_some() && reply.hash == known {
            return Ok(Current { text: cached, state: Some(reply), not_text: None });
        }
        Ok(self.adopt(reply, Text::unchecked(tail)))
    }

    /// Takes in the bytes that the writer found.
    fn adopt(&self, state: FileState, mut text: Text) -> Current {
        let Some(hash) = state.hash else {
            return Current { text: None, state: Some(state), not_text: None };
        };
        text.assume_hash(hash);
        let not_text = text.check().err();
        if not_text.is_none() {
            text = self.client.files.views.borrow_mut().intern(&self.target.path, text);
        }
        Current { text: Some(text), state: Some(state), not_text }
    }

    /// `None` means that it had no effect and never will.
    async fn send(
        &self,
        current: &Current,
        action: &Action,
        cause: Cause,
    ) -> Result<Option<Answer<Publication>>> {
        let Self { client, target, session: caller, .. } = self;
        let id = client.next_operation(caller, self.call);
        let (session, operation, path) = (self.call.session.clone(), id.clone(), target.path.clone());
        let (umask, fence) = (client.options.umask, caller.claims.fence_for(&path));
        let answer = match (action, current.text.as_ref().map(Text::hash)) {
            (Action::Write { splices, inserted, .. }, expected) => {
                let (splices, branch) = (splices.clone(), caller.watch.branch());
                let publish = Publish {
                    session,
                    operation,
                    path,
                    expected,
                    splices,
                    umask,
                    fence,
                    cause,
                    branch,
                    takes_splices: true,
                };
                client.submit(caller, &id, target, &publish, inserted.as_bytes()).await
            }
            (Action::Remove, Some(expected)) => {
                let remove = Remove { session, operation, path, expected, fence, cause };
                client.submit(caller, &id, target, &remove, &[]).await
            }
            (Action::Rename(to), Some(expected)) => {
                let target_fence = caller.claims.fence_for(&to.path);
                let rename = Rename {
                    session,
                    operation,
                    path,
                    target: to.path.clone(),
                    expected,
                    umask,
                    fence,
                    target_fence,
                };
                client.submit(caller, &id, target, &rename, &[]).await
            }
            (_, None) => Err(cannot_change(target, Refusal::new(Code::FsNotFound, "not found"))),
        };
        answer.map_err(|refusal| caller.claims.advise(refusal, &target.path))
    }
}
