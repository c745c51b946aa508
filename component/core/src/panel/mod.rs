//! The `panel` interface: what the web panel draws, and what it may ask for.

mod clients;
mod concerns;
mod delegated;
mod losses;
mod project;
mod repairs;
mod sheet;
mod timeline;

use futures::future::select;
use serde::Serialize;
use shoal_wire::claims::BreakClaim;
use shoal_wire::delegation::person::{Adopt, Intervene, RemoveClient, RotateClient};
use shoal_wire::delegation::{Changed, Watch};
use shoal_wire::feed::{Filter, Follow, Stirred};
use shoal_wire::mail::{Fate, Send, SendAs};
use shoal_wire::peers::{Mode, Target, Viewer};
use shoal_wire::sessions::Author;
use shoal_wire::{Code, Refusal};

use crate::api::panel::{Action, Status, Subject, Tone, Update, View};
use crate::api::runtime::{IfAbsent, Ticket};
use crate::commands::paint::word;
use crate::failure::{Result, to_failure};
use crate::runtime::{Pushed, Signal};
use crate::{Client, quote};

/// However busy a project is, its view is built no more often than this.
const UPDATE_PAUSE_MS: u64 = 200;

/// A fault may end without an event, as when a missing directory comes back.
const FAULT_RETRY_MS: u64 = 3_000;

#[derive(Default)]
pub struct Panel {
    changed: Signal,
    losses: losses::Judged,
}

fn status(state: &impl Serialize, tone: Tone) -> Status {
    Status { word: word(state).replace(' ', "_"), tone }
}

fn name_of(author: &Author) -> String {
    quote::inline(author.title.as_ref().unwrap_or(&author.session))
}

fn change_id(text: &str) -> Result<u64> {
    let invalid = || Refusal::new(Code::InvalidArgument, format!("{} is not a change", quote::label(text)));
    text.parse().map_err(|_| invalid())
}

/// Keeps the first `most`, and counts the rest.
fn bound<T>(list: &mut Vec<T>, most: usize) -> u32 {
    list.drain(most.min(list.len())..).count() as u32
}

impl Client {
    pub(crate) fn handle_panel_push(&self, pushed: &Pushed) {
        if pushed.read::<Stirred>().is_some() || pushed.read::<Changed>().is_some() {
            self.panel.changed.raise();
        }
    }

    pub fn watch_panel(&self, subject: Subject, seen: String) -> Ticket {
        self.start(async move |client, cancel| cancel.guard(client.next_update(&subject, &seen)).await)
    }

    async fn next_update(&self, subject: &Subject, seen: &str) -> Update {
        let mut first = seen.is_empty();
        loop {
            if !first {
                self.clock.sleep(UPDATE_PAUSE_MS).await;
            }
            let changed = self.panel.changed.next();
            match self.view_unless_seen(subject, seen, first).await {
                Ok(Some(update)) => return update,
                Ok(None) => drop(select(changed, Box::pin(self.link.closed())).await),
                Err(refusal) if refusal.to_string() == seen => self.clock.sleep(FAULT_RETRY_MS).await,
                Err(refusal) => {
                    return Update { version: refusal.to_string(), view: View::Fault(to_failure(refusal)) };
                }
            }
            first = false;
        }
    }

    /// Asks to be told of the next change, and gives the view unless it is the one that was seen.
    async fn view_unless_seen(&self, subject: &Subject, seen: &str, first: bool) -> Result<Option<Update>> {
        if !first && self.link.connection().is_none() && self.link.was_stopped() {
            let cause = "the writer was stopped. The next change starts it again";
            return Err(Refusal::new(Code::CoordinatorUnavailable, cause));
        }
        // Claims end with the writer, and leave no event.
        let writer = self.link.ready(IfAbsent::Start).await?.pid;
        let mut version = format!("{writer}.{}", self.call(&Watch {}).await?.reply);
        if let Subject::Project(directory) = subject {
            let viewer = Viewer::Person(directory.clone());
            let followed =
                self.call(&Follow { viewer, filter: Filter::default(), cursor: None }).await?.reply;
            version += &format!(".{}.{}", followed.watermark, self.panel.losses.dismissals());
        }
        let view = match subject {
            _ if version == seen => return Ok(None),
            Subject::Project(directory) => View::Project(self.project_view(directory).await?),
            Subject::Clients(program) => View::Clients(self.clients_view(program).await?),
        };
        Ok(Some(Update { version, view }))
    }

    pub fn act(&self, action: Action) -> Ticket {
        self.start(async move |client, _| {
            match action {
                Action::BreakClaim(path) => drop(client.call(&BreakClaim::Path(path)).await?),
                Action::Dismiss(change) => client.panel.losses.dismiss(change_id(&change)?),
                Action::Intervene((session, how)) => {
                    client.call(&Intervene { session, intervention: how.into() }).await?;
                }
                Action::Adopt((session, owner)) => {
                    drop(client.call(&Adopt { session, client: owner }).await?)
                }
                Action::RotateClient(id) => drop(client.call(&RotateClient { id }).await?),
                Action::RemoveClient(id) => drop(client.call(&RemoveClient { id }).await?),
            }
            client.panel.changed.raise();
            Ok(())
        })
    }

    pub fn send_from_panel(&self, directory: String, session: String, text: String, key: String) -> Ticket {
        let (from, to) = (SendAs::Person(directory), Target { reference: session, mode: Mode::Id });
        let key = format!("panel:{key}");
        let send = Send { from, key, to, text, wake: true, in_reply_to: None, related_paths: Vec::new() };
        self.start(async move |client, _| {
            Ok(match client.post(None, &send).await?.pop().map(|sent| sent.fate) {
                None | Some(Fate::Asleep(_)) => "asleep".into(),
                Some(fate) => word(&fate),
            })
        })
    }
}
