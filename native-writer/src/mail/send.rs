//! Accepting a message: every check and the commit in one transaction, then the waking.

use std::sync::Arc;

use shoal_wire::limits::{ID_BYTES_MAX, LABEL_BYTES_MAX};
use shoal_wire::mail::{
    COMMAND_LINE, Fate, FindSend, LOCAL, MailWaiting, Origin, RELATED_PATHS_MAX, Record, Send, SendAs,
    Sender, Sent,
};
use shoal_wire::sessions::Workspace;
use shoal_wire::{Code, Hash, Refusal};

use super::accept::Accepted;
use super::message::Message;
use crate::connection::Connection;
use crate::peers::Wake;
use crate::refusal::{Result, check_id, refuse};
use crate::router::{Request, Router};
use crate::sessions::{self, Session};
use crate::store::{self, Db, Json};
use crate::writer::Writer;
use crate::{failpoints, history, identity};

/// A key may be made of several ids.
const KEY_BYTES_MAX: usize = 4 * ID_BYTES_MAX;

pub fn register(router: &mut Router) {
    router.on(send);
    router.on(find_send);
}

/// A send, with its sender established.
pub struct Sending {
    pub request: Send,
    pub from: Sender,
    pub session: Option<Arc<Session>>,
    /// A transport has none.
    pub workspace: Option<Workspace>,
    /// Whose keys this send's key is among, and what a repeat must match.
    identity: (String, Hash),
}

enum Outcome {
    Earlier(Vec<Sent>),
    New(Vec<Accepted>),
}

async fn send(Request { writer, connection, body, .. }: Request<Send>) -> Result<Vec<Sent>> {
    check(writer, &body)?;
    let bytes = body.text.len();
    let sending = Sending::establish(writer, &connection, body).await?;
    let accepted = match writer.store.transact(move |db| sending.commit(db, writer)).await? {
        Outcome::Earlier(results) => return Ok(results),
        Outcome::New(accepted) => accepted,
    };
    history::count_growth(writer, bytes * accepted.len());
    let mut results = Vec::new();
    for Accepted { address, record, waking } in accepted {
        let mut sent = first_result(&record);
        failpoints::pass("mail.accepted");
        let wakes = waking.wake != Wake::None;
        let news = MailWaiting { session: address.clone(), wakes, record: Some(record) };
        let notify = || writer.sessions.get(&address).map(|recipient| recipient.connection.push(&news));
        let was_live = notify().is_some();
        failpoints::pass("mail.notified");
        sent.fate = waking.carry_out(writer, &address).await;
        if !was_live {
            // The plugins of the host that resumed it have yet to hear of this message.
            notify();
        }
        results.push(sent);
    }
    Ok(results)
}

async fn find_send(Request { writer, connection, body, .. }: Request<FindSend>) -> Result<Vec<Sent>> {
    let sending = Sending::establish(writer, &connection, body.0).await?;
    // As a write, it takes its turn behind a send that is still in the queue.
    writer.store.defer(move |db| Ok(sending.earlier(db)?.unwrap_or_default())).await
}

fn first_result(record: &Record) -> Sent {
    let (message, to) = (record.id.clone(), record.envelope.to.clone());
    Sent { message, to, at_unix_ms: record.at_unix_ms, fate: Fate::Repeated }
}

fn check(writer: &Writer, send: &Send) -> Result<()> {
    let (bytes, limit) = (send.text.len() as u64, writer.config.message_limit_bytes);
    if send.text.trim().is_empty() {
        return refuse(Code::InvalidArgument, "text must not be empty");
    }
    if bytes > limit {
        return refuse(Code::PayloadTooLarge, format!("the text has {bytes} bytes; the limit is {limit}"));
    }
    if send.key.is_empty() || send.key.len() > KEY_BYTES_MAX {
        return refuse(Code::InvalidArgument, "the send's key is empty or too long");
    }
    let paths = &send.related_paths;
    if paths.len() > RELATED_PATHS_MAX || paths.iter().any(|path| path.len() > LABEL_BYTES_MAX / 4) {
        let cause = format!("name at most {RELATED_PATHS_MAX} paths, of {} bytes each", LABEL_BYTES_MAX / 4);
        return refuse(Code::PayloadTooLarge, cause);
    }
    if let SendAs::Transport { name, transport, id } = &send.from {
        check_id("a sender's name", name)?;
        check_id("a transport's name", transport)?;
        id.iter().try_for_each(|id| check_id("a message's id", id))?;
    }
    Ok(())
}

fn identify(send: &Send, from: &Sender, workspace: Option<&Workspace>) -> (String, Hash) {
    let Send { to, text, wake, in_reply_to, related_paths, .. } = send;
    let Sender { origin, name, transport, .. } = from;
    let content = Some((to, text, wake, in_reply_to, related_paths));
    let (scope, content) = match origin {
        Origin::Session => (serde_json::json!(name), content),
        Origin::Person => (serde_json::json!([workspace.map(|it| &it.project_id)]), content),
        // A transport's id alone says that it is the same message.
        Origin::Transport => (serde_json::json!([transport, name, to.reference]), None),
    };
    (scope.to_string(), Hash::of(&serde_json::to_vec(&content).expect("wire types serialize")))
}

impl Sending {
    async fn establish(writer: &Writer, connection: &Arc<Connection>, request: Send) -> Result<Self> {
        let sender = |origin, name: &str, title, transport: &str| Sender {
            origin,
            name: name.into(),
            title,
            transport: transport.into(),
        };
        let (from, session, workspace) = match request.from.clone() {
            SendAs::Session(id) => {
                let session = writer.sessions.caller(connection, &id)?;
                let workspace = session.workspace.clone();
                (sender(Origin::Session, &id, session.author().title, LOCAL), Some(session), Some(workspace))
            }
            SendAs::Person(directory) => {
                let workspace = writer.offload(move || identity::workspace_of(&directory)).await?;
                (sender(Origin::Person, COMMAND_LINE, None, LOCAL), None, Some(workspace))
            }
            SendAs::Transport { name, transport, .. } => {
                let title = writer.sessions.get(&name).filter(|_| transport == LOCAL);
                let title = title.and_then(|session| session.author().title);
                (sender(Origin::Transport, &name, title, &transport), None, None)
            }
        };
        Ok(Self {
            identity: identify(&request, &from, workspace.as_ref()),
            request,
            from,
            session,
            workspace,
        })
    }

    pub fn project(&self) -> Option<&str> {
        self.workspace.as_ref().map(|workspace| workspace.project_id.as_str())
    }

    fn earlier(&self, db: &Db) -> store::Result<Option<Vec<Sent>>> {
        let (scope, digest) = &self.identity;
        let sql = "SELECT digest, result FROM sends WHERE sender = ? AND key = ?";
        match db.first(sql, (scope, &self.request.key), |row| Ok((Hash(row.get(0)?), Json::at(row, 1)?)))? {
            Some((first, _)) if first != *digest => {
                Err(Refusal::new(Code::IdempotencyConflict, "this key was used for another message").into())
            }
            found => Ok(found.map(|(_, results)| results)),
        }
    }

    fn commit(&self, db: &Db, writer: &Writer) -> store::Result<Outcome> {
        if let Some(session) = &self.session {
            sessions::check_incarnation(db, &session.id, session.incarnation)?;
        }
        if let Some(results) = self.earlier(db)? {
            return Ok(Outcome::Earlier(results));
        }
        self.check_reply(db)?;
        let addressees = self.addressees(db, writer)?;
        let accepted: Vec<_> =
            addressees.into_iter().map(|to| self.accept(db, writer, to)).collect::<store::Result<_>>()?;
        let results: Vec<_> = accepted.iter().map(|accepted| first_result(&accepted.record)).collect();
        let (scope, digest) = &self.identity;
        if !failpoints::skips("mail.deduplicate") {
            let row = (scope, &self.request.key, digest.0, Json(results));
            db.run("INSERT INTO sends VALUES (?, ?, ?, ?)", row)?;
        }
        failpoints::pass("mail.accepting");
        Ok(Outcome::New(accepted))
    }

    fn check_reply(&self, db: &Db) -> store::Result<()> {
        let Some(id) = &self.request.in_reply_to else { return Ok(()) };
        let is_visible = |message: Message| match (&self.session, self.project()) {
            (Some(session), _) => message.is_between(&session.id),
            (None, project) => project.is_none_or(|project| message.touches(project)),
        };
        if Message::find(db, id)?.is_some_and(is_visible) {
            return Ok(());
        }
        Err(Refusal::new(Code::SessionNotFound, "in_reply_to names no message that you sent or got").into())
    }
}
