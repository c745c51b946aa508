//! Where a send goes, whether it may, and its entry into each queue.

use rusqlite::params;
use shoal_wire::history::EventKind;
use shoal_wire::mail::{COMMAND_LINE, EVERYONE, Envelope, Handling, Record, Related, Send, SendAs};
use shoal_wire::peers::Mode;
use shoal_wire::sessions::{SessionInfo, SessionState};
use shoal_wire::{Code, Refusal};

use super::grants;
use super::message::{Message, command_line};
use super::send::Sending;
use crate::clock;
use crate::config::CommunicationPolicy;
use crate::peers::{self, Mailbox, Waking};
use crate::refusal::{Result, refuse};
use crate::store::{self, Db, Json};
use crate::writer::Writer;

/// Bounds a queue of tiny messages, as `mailbox_limit_bytes` does one of large ones.
const WAITING_MAX: u64 = 100_000;

/// How much of a body its event shows.
const PREVIEW_BYTES: usize = 160;

/// Where one message goes.
pub struct Addressee {
    address: String,
    project: String,
    /// The command line has none.
    info: Option<SessionInfo>,
}

pub struct Accepted {
    pub address: String,
    pub record: Record,
    pub waking: Waking,
}

impl Sending {
    fn is_broadcast(&self) -> bool {
        self.workspace.is_some()
            && self.request.to.reference == EVERYONE
            && self.request.to.mode == Mode::Auto
    }

    pub fn addressees(&self, db: &Db, writer: &Writer) -> store::Result<Vec<Addressee>> {
        let to = &self.request.to;
        let found = match self.project() {
            Some(project) if to.reference == COMMAND_LINE && to.mode != Mode::Name => {
                return Ok(vec![Addressee {
                    address: command_line(project),
                    project: project.into(),
                    info: None,
                }]);
            }
            Some(project) if self.is_broadcast() => {
                let mut live = peers::live_conversations(db, writer, project)?;
                live.retain(|peer| self.session.as_ref().is_none_or(|session| session.id != peer.id));
                live
            }
            project => vec![peers::find(db, writer, project, to)?],
        };
        if found.is_empty() {
            return Err(
                Refusal::new(Code::SessionNotFound, "no other session is live in this project").into()
            );
        }
        let addressee = |info: SessionInfo| Addressee {
            address: info.id.clone(),
            project: info.workspace.project_id.clone(),
            info: Some(info),
        };
        Ok(found.into_iter().map(addressee).collect())
    }

    /// The grant that the message needs, if it needs one.
    fn permit(&self, db: &Db, writer: &Writer, to: &Addressee) -> store::Result<Option<u64>> {
        let (Some(project), Some(_)) = (self.project(), &to.info) else { return Ok(None) };
        let crosses = project != to.project;
        let explicit = writer.config.communication_policy == CommunicationPolicy::ExplicitOnly;
        if !(crosses || explicit && self.session.is_some()) {
            return Ok(None);
        }
        let ends = [(self.from.name.as_str(), project), (&to.address, &to.project)];
        match grants::spend(db, ends, &self.request.key)? {
            Some(grant) => Ok(Some(grant)),
            None if crosses => refuse(
                Code::CrossProjectDenied,
                "that session is in another project; only the person can allow this, with `shoal grant`",
            )?,
            None => refuse(
                Code::PermissionRequired,
                "mail here needs the person's leave, which they give with `shoal grant`; no message can give it",
            )?,
        }
    }

    pub fn accept(&self, db: &Db, writer: &Writer, to: Addressee) -> store::Result<Accepted> {
        let Send { text, in_reply_to, related_paths, from, .. } = &self.request;
        let grant = self.permit(db, writer, &to)?;
        let mailbox = Mailbox::load(db, &to.address)?;
        self.check_addressee(writer, &to, &mailbox)?;
        let sender = self.session.as_ref().map(|session| session.id.clone());
        let access = sender.as_ref().map(|id| Mailbox::load(db, id).map(|it| it.access)).transpose()?;
        let asked = self.request.wake && !self.is_broadcast();
        let waking = Waking::decide(db, writer, to.info.as_ref(), &mailbox, access, asked)?;

        let related = self.workspace.as_ref().filter(|_| !related_paths.is_empty());
        let envelope = Envelope {
            from: self.from.clone(),
            to: to.info.map_or_else(|| COMMAND_LINE.into(), |info| info.id),
            external_id: if let SendAs::Transport { id, .. } = from { id.clone() } else { None },
            in_reply_to: in_reply_to.clone(),
            related: related.map(|it| Related { root: it.root.clone(), paths: related_paths.clone() }),
        };
        let (at, sender_project) = (clock::unix_ms(), self.project().map(String::from));
        let seq = db.insert(
            "INSERT INTO messages (at, sender, sender_project, recipient, project, wake, grant_id, bytes, envelope, body)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![at, sender, sender_project, to.address, to.project, waking.wake as u8, grant, text.len(), Json(&envelope), text],
        )?;
        let message = Message {
            id: db
                .first("SELECT id FROM messages WHERE seq = ?", [seq], |row| row.get(0))?
                .unwrap_or_default(),
            seq,
            at,
            sender,
            sender_project,
            recipient: to.address,
            project: to.project,
            open: true,
            offered: false,
            bytes: text.len(),
            admitted: 0,
            ended: None,
            grant,
            handling: Handling::Pending,
            resolution: None,
            envelope,
        };
        let event = EventKind::Mailed {
            message: message.id.clone(),
            from: self.from.clone(),
            to: message.envelope.to.clone(),
            bytes: text.len(),
            preview: text[..text.floor_char_boundary(PREVIEW_BYTES)].into(),
        };
        message.tell(db, &event)?;
        Ok(Accepted { record: message.with_text(0, text.clone()), address: message.recipient, waking })
    }

    fn check_addressee(&self, writer: &Writer, to: &Addressee, mailbox: &Mailbox) -> Result<()> {
        if self.session.as_ref().is_some_and(|session| session.id == to.address) {
            return refuse(Code::InvalidArgument, "that session is you");
        }
        if to.info.as_ref().is_some_and(|info| info.state == SessionState::Archived) {
            let cause = format!("session {:?} is archived and cannot receive messages", to.address);
            return refuse(Code::SessionNotFound, cause);
        }
        let bytes = mailbox.waiting_bytes + self.request.text.len() as u64;
        if bytes > writer.config.mailbox_limit_bytes || mailbox.waiting >= WAITING_MAX {
            return refuse(Code::MailboxFull, "the recipient has too much unread mail; nothing was sent");
        }
        Ok(())
    }
}
