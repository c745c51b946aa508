//! Notices work that was changed outside Shoal, and tells its author and the command that was running.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::path::Path;

use futures::future::join;
use shoal_wire::history::{Change, Side, Work};
use shoal_wire::play::{ListMissed, MarkTold, Survey, Surveyed};

use super::script::git_commands;
use crate::api::runtime::Ticket;
use crate::api::sessions::Call;
use crate::failure::Result;
use crate::sessions::Session;
use crate::steps::NOTICE_MARK;
use crate::{Client, quote};

#[derive(Default)]
pub struct Watch {
    /// The newest event that the session's steps have looked at.
    cursor: Cell<Option<u64>>,
    /// The branch that the model believes it is on.
    branch: RefCell<Option<String>>,
    /// By path, the newest outside change that the model has been told of.
    told: RefCell<BTreeMap<String, u64>>,
    /// By position and call id.
    running: RefCell<BTreeMap<(u64, String), Running>>,
    commands_ended: Cell<u64>,
    /// By path, how many commands had ended when it was last read.
    read_at: RefCell<BTreeMap<String, u64>>,
    /// When the last command began, and the paths that others had claimed.
    pub(super) claims_ahead: Cell<Option<(u64, Vec<String>)>>,
}

#[derive(Clone, Copy)]
struct Running {
    since: Option<u64>,
    uses_git: bool,
}

/// Work that an outside change took out of a file.
struct Loss {
    change: Change,
    work: Work,
}

impl Watch {
    pub fn branch(&self) -> Option<String> {
        self.branch.borrow().clone()
    }

    pub fn note_read(&self, path: &str) {
        self.read_at.borrow_mut().insert(path.into(), self.commands_ended.get());
    }

    pub fn ran_command_since_read(&self, path: &str) -> bool {
        let ended = self.read_at.borrow().get(path).is_some_and(|&at| at < self.commands_ended.get());
        ended || !self.running.borrow().is_empty()
    }

    fn has_told(&self, change: &Change) -> bool {
        self.told.borrow().get(&change.path).is_some_and(|&told| told >= change.id)
    }

    /// The notice that is due if this is another branch than the model knows.
    fn switch_to(&self, branch: Option<String>) -> Option<String> {
        let (old, new) = (self.branch.replace(branch.clone())?, branch?);
        let (from, to) = (quote::label(&old), quote::label(&new));
        (old != new).then(|| {
            format!("The branch was switched from {from} to {to}. Check that your work belongs there.")
        })
    }
}

fn key(call: &Call) -> (u64, String) {
    (call.position, call.id.clone())
}

impl Client {
    /// Queues a notice of whatever happened to the session's work since its last step.
    pub(crate) async fn look_around(&self, session: &Session) {
        let since = session.watch.cursor.get();
        let Ok(Surveyed { mut outside, newest_event, branch }) = self.survey(session, since).await else {
            return;
        };
        if since.is_none() {
            // This covers what the survey has just found. An older writer refuses it.
            if let Ok(missed) = self.ask_as(session, &ListMissed { session: session.id().into() }).await {
                outside = missed.reply;
            }
        }
        let is_own = |work: &Work| work.author.session == session.id();
        let Ok(losses) = self.losses(session, &outside, is_own).await else { return };
        session.watch.cursor.set(Some(newest_event));
        let told =
            [session.watch.switch_to(branch), self.tell_losses(session, &losses, "Something outside Shoal")];
        session.notices.borrow_mut().extend(told.into_iter().flatten());
        if outside.iter().flat_map(|change| &change.affected).any(is_own) {
            self.tell(session, &MarkTold { session: session.id().into(), through: newest_event }).await;
        }
    }

    pub fn begin_command(&self, call: Call, command: Option<String>) -> Ticket {
        self.start(async move |client, _| {
            let session = client.sessions.get(&call.session)?;
            let surveying = session.clone();
            let prepare = async move |client: Client| {
                join(client.survey(&surveying, None), client.list_claims_ahead(&surveying)).await.0
            };
            let surveyed = client.briefly(prepare).await;
            let running = Running {
                since: surveyed.and_then(Result::ok).map(|surveyed| surveyed.newest_event),
                uses_git: command.is_some_and(|command| !git_commands(&command, Path::new("/")).is_empty()),
            };
            session.watch.running.borrow_mut().insert(key(&call), running);
            Ok(())
        })
    }

    pub fn end_command(&self, call: Call, goes_on: bool) -> Ticket {
        self.start(async move |client, _| {
            let note =
                client.briefly(async move |client| client.account_for_command(&call, goes_on).await).await;
            Ok(note.flatten().map(|note| format!("{NOTICE_MARK}{note}")).unwrap_or_default())
        })
    }

    pub fn end_job(&self, call: Call) {
        self.spawn(async move |client| {
            let note = client.account_for_command(&call, false).await;
            if let Ok(session) = client.sessions.get(&call.session) {
                session.notices.borrow_mut().extend(note);
            }
        });
    }

    async fn account_for_command(&self, call: &Call, goes_on: bool) -> Option<String> {
        let session = self.sessions.get(&call.session).ok()?;
        let watch = &session.watch;
        let running = *watch.running.borrow().get(&key(call))?;
        if !goes_on {
            watch.running.borrow_mut().remove(&key(call));
            watch.commands_ended.set(watch.commands_ended.get() + 1);
        }
        let surveyed = self.survey(&session, running.since).await.ok()?;
        if let Some(job) = watch.running.borrow_mut().get_mut(&key(call)) {
            job.since = Some(surveyed.newest_event);
        }
        if running.uses_git {
            // A switch by the model's own git command is no news to it.
            watch.switch_to(surveyed.branch.clone());
        }
        for change in &surveyed.outside {
            self.credit_command(&session, change).await;
        }
        let losses = self.losses(&session, &surveyed.outside, |_| true).await.ok()?;
        self.tell_losses(&session, &losses, "While your command ran, something")
    }

    /// The model may take back what its own command did, once it has read the result.
    async fn credit_command(&self, session: &Session, change: &Change) -> Option<()> {
        self.files.views.borrow().last_seen(session.id(), &change.path)?;
        let before = self.version(change, Side::Before).await.ok()??;
        let after = self.version(change, Side::After).await.ok()??;
        before.check().and(after.check()).ok()?;
        self.files.views.borrow_mut().own_command_changed(session.id(), &change.path, &before, &after);
        Some(())
    }

    async fn survey(&self, session: &Session, since: Option<u64>) -> Result<Surveyed> {
        Ok(self.ask_as(session, &Survey { session: session.info.id.clone(), since }).await?.reply)
    }

    async fn losses(
        &self,
        session: &Session,
        outside: &[Change],
        wanted: impl Fn(&Work) -> bool,
    ) -> Result<Vec<Loss>> {
        let mut losses = Vec::new();
        for change in outside {
            for work in change.affected.iter().filter(|work| wanted(work)) {
                let known = work.author.session == session.id() && session.watch.has_told(change);
                if !known && self.takes_work(change, &work.author.session).await? {
                    losses.push(Loss { change: change.clone(), work: work.clone() });
                }
            }
        }
        Ok(losses)
    }

    fn tell_losses(&self, session: &Session, losses: &[Loss], cause: &str) -> Option<String> {
        let mut lines: Vec<String> = Vec::new();
        for Loss { change, work } in losses {
            let whose = if work.author.session == session.id() {
                session.watch.told.borrow_mut().insert(change.path.clone(), change.id);
                "your work".into()
            } else {
                format!("the work of {}", quote::author(&work.author))
            };
            let verb = if change.after.is_some() { "overwrote" } else { "deleted" };
            let line =
                format!("{verb} {whose} in {} (change {})", session.shorten(&change.path), work.change);
            if !lines.contains(&line) {
                lines.push(line);
            }
        }
        let own = losses.iter().any(|loss| loss.work.author.session == session.id());
        let remedy = match own {
            true => "If that was not meant, apply_file_change with operation \"restore\" brings yours back.",
            false => "Its author is told, and can restore it.",
        };
        (!lines.is_empty()).then(|| format!("{cause} {}. {remedy}", quote::list(lines, "; ")))
    }
}
