//! `session_send` and `session_messages`.

use std::collections::VecDeque;
use std::path::Path;

use serde::Deserialize;
use shoal_wire::limits::ID_BYTES_MAX;
use shoal_wire::mail::{Handle, Handling, ListMail, ReadMail, Selection, Send, SendAs};
use shoal_wire::peers::{Mode, Target, Viewer};

use super::{Invoked, Tool, invalid, parse};
use crate::api::sessions::{Call, SessionKind};
use crate::failure::Result;
use crate::mail::frame::{self, Reader};
use crate::mail::listed;
use crate::sessions::{Session, part_suffix};
use crate::{Client, paths};

/// In a long list each message still has room for its heading and a line or two.
const LISTED_BYTES_MIN: usize = 600;

/// Room for the line that says what did not fit.
const REMARK_BYTES_MAX: usize = 80;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SessionSend {
    to: String,
    text: String,
    #[serde(default)]
    mode: Mode,
    wake: Option<bool>,
    in_reply_to: Option<String>,
    #[serde(default)]
    related_paths: Vec<String>,
    idempotency_key: Option<String>,
}

impl Tool for SessionSend {
    const NAME: &str = "session_send";
    const DESCRIPTION: &str = "Mail another session. It reads it at its next step; an idle one is woken unless wake \
                               is false. to is an id, a title, or * for every live peer (wakes none).";
    const PARAMETERS: &str = r#"{"type":"object","properties":{"to":{"type":"string"},"text":{"type":"string"},"mode":{"type":"string","enum":["auto","id","name"]},"wake":{"type":"boolean"},"in_reply_to":{"type":"string"},"related_paths":{"type":"array","items":{"type":"string"}},"idempotency_key":{"type":"string"}},"required":["to","text"]}"#;

    async fn run(self, Invoked { client, call, cancel, .. }: Invoked) -> Result<String> {
        let session = client.sessions.get(&call.session)?;
        if self.idempotency_key.as_ref().is_some_and(|key| !(1..=ID_BYTES_MAX).contains(&key.len())) {
            return Err(invalid(format!("idempotency_key takes 1 to {ID_BYTES_MAX} bytes")));
        }
        let send = cancel.guard(self.compose(&client, &session, &call)).await??;
        client.send_for(&session, &call, send, &cancel).await
    }
}

impl SessionSend {
    /// In a session with a log, the same call gives the same send in every run.
    async fn compose(self, client: &Client, session: &Session, call: &Call) -> Result<Send> {
        client.attach(session).await?;
        let root = session.root();
        let from_root = |path: &String| {
            let absolute = paths::join(Path::new(&session.info.directory), path);
            absolute.strip_prefix(&root).unwrap_or(&absolute).display().to_string()
        };
        Ok(Send {
            from: SendAs::Session(call.session.clone()),
            key: match (self.idempotency_key, session.info.kind) {
                (Some(key), _) => format!("key:{key}"),
                (None, SessionKind::Dsh) => {
                    format!("call:{}{}", session.call_key(call.position), part_suffix(call))
                }
                (None, _) => client.fresh_key(),
            },
            to: Target { reference: self.to, mode: self.mode },
            text: self.text,
            wake: self.wake.unwrap_or(true),
            in_reply_to: self.in_reply_to,
            related_paths: self.related_paths.iter().map(from_root).collect(),
        })
    }
}

/// What became of an interrupted call, if it was a send.
pub async fn account_for_send(
    client: &Client,
    session: &Session,
    call: &Call,
    tool: &str,
    arguments: &str,
) -> Result<Option<String>> {
    if tool != SessionSend::NAME {
        return Ok(None);
    }
    let outcome = match parse::<SessionSend>(arguments) {
        Ok(send) => client.account_for_send(session, send.compose(client, session, call).await?).await?,
        Err(refusal) => format!("Nothing was sent: {}.", refusal.cause),
    };
    Ok(Some(format!("Your {tool} call was interrupted. {outcome}")))
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    Acknowledge,
    Resolve,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SessionMessages {
    limit: Option<f64>,
    message_id: Option<String>,
    cursor: Option<String>,
    action: Option<Action>,
    resolution: Option<String>,
}

impl Tool for SessionMessages {
    const NAME: &str = "session_messages";
    const DESCRIPTION: &str = "Read your newest mail again, or with message_id one message that you got or sent, with \
                               its states. New mail comes without this. action acknowledge keeps a message in mind \
                               across compaction until you resolve it, with a resolution.";
    const PARAMETERS: &str = r#"{"type":"object","properties":{"limit":{"type":"integer"},"message_id":{"type":"string"},"cursor":{"type":"string"},"action":{"type":"string","enum":["acknowledge","resolve"]},"resolution":{"type":"string"}}}"#;

    async fn run(self, Invoked { client, call, cancel, .. }: Invoked) -> Result<String> {
        let session = client.sessions.get(&call.session)?;
        cancel.guard(client.attach(&session)).await??;
        let root = session.root();
        let reading = Reading {
            reader: Reader { now_unix_ms: client.clock.unix_ms(), root: &root, asked: true },
            // Only a result that goes into a log can stand for a delivery.
            offer: session.info.kind == SessionKind::Dsh && !call.by_program,
            client: &client,
            session: &session,
        };
        if reading.offer {
            session.inbox.note_offer();
        }
        match (self.message_id, self.cursor, self.action, self.resolution) {
            (None, None, None, None) => cancel.guard(reading.list(listed(self.limit))).await?,
            (Some(id), cursor, None, None) => cancel.guard(reading.page(id, cursor)).await?,
            (Some(id), None, Some(action), resolution) => reading.handle(id, action, resolution).await,
            _ => Err(invalid("cursor and action each need message_id, and resolution needs action")),
        }
    }
}

struct Reading<'a> {
    client: &'a Client,
    session: &'a Session,
    reader: Reader<'a>,
    offer: bool,
}

impl Reading<'_> {
    fn viewer(&self) -> Viewer {
        Viewer::Session(self.session.id().into())
    }

    async fn list(&self, limit: usize) -> Result<String> {
        let budget = self.client.budget_bytes() - REMARK_BYTES_MAX;
        let text_bytes = budget.min(shoal_wire::mail::TEXT_BYTES_MAX / limit);
        let list = ListMail {
            viewer: self.viewer(),
            selection: Selection::Newest,
            limit,
            text_bytes,
            offer: self.offer,
        };
        let mut records = self.client.ask_as(self.session, &list).await?.reply;
        if self.session.info.kind != SessionKind::Dsh {
            // Its new mail rides on this same result.
            records.iter_mut().for_each(|it| it.text.truncate(it.text.floor_char_boundary(it.admitted)));
        }
        let room = (budget / records.len().max(1)).max(LISTED_BYTES_MIN) - 1;
        let (mut lines, mut bytes) = (VecDeque::new(), 0);
        for text in records.iter().rev().map(|record| self.reader.frame(record, room).text) {
            bytes += text.len() + 1;
            if bytes > budget && !lines.is_empty() {
                lines.push_front(format!("{} older messages do not fit.", records.len() - lines.len()));
                break;
            }
            lines.push_front(text);
        }
        Ok(if lines.is_empty() { "You have no mail.".into() } else { Vec::from(lines).join("\n") })
    }

    async fn page(&self, message: String, cursor: Option<String>) -> Result<String> {
        let place = |cursor: String| cursor.strip_prefix(&message)?.strip_prefix('+')?.parse().ok();
        let start =
            cursor.map_or(Some(0), place).ok_or_else(|| invalid("this cursor is not one of this message"))?;
        let room = self.client.budget_bytes() - REMARK_BYTES_MAX;
        let read = ReadMail { viewer: self.viewer(), message, start, text_bytes: room, offer: self.offer };
        let record = self.client.ask_as(self.session, &read).await?.reply;
        let page = self.reader.frame(&record, room);
        Ok(match page.end < record.bytes && page.end > record.start {
            true => format!("{}\nMore with cursor \"{}+{}\".", page.text, record.id, page.end),
            false => page.text,
        })
    }

    async fn handle(&self, message: String, action: Action, resolution: Option<String>) -> Result<String> {
        let handling = match action {
            Action::Acknowledge => Handling::Acknowledged,
            Action::Resolve => Handling::Resolved,
        };
        let handle = Handle { session: self.session.id().into(), message, handling, resolution };
        let record = self.client.ask_as(self.session, &handle).await?.reply;
        Ok(format!("{} is {}.", record.id, frame::states(&record)))
    }
}

pub fn shows_mail(tool: &str) -> bool {
    tool == SessionMessages::NAME
}
