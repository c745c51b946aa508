//! What a model needs to know of its peers at its first step, and again after a compaction.

use shoal_wire::mail::{ListMail, RECORDS_MAX, Selection};
use shoal_wire::peers::{ListPeers, Peer, Viewer};

use super::frame;
use crate::commands::paint::word;
use crate::failure::Result;
use crate::sessions::Session;
use crate::{Client, quote};

const PEERS_NAMED_MAX: usize = 10;
const PREVIEW_BYTES: usize = 100;

/// What is due.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Briefing {
    #[default]
    Peers,
    /// Peers, its own claims, and the mail that it has acknowledged but not resolved.
    Recap,
    Nothing,
}

/// One line, with the id first.
pub fn describe_peer(peer: &Peer, reader: &Session) -> String {
    let Peer { info, summary, claims, changed, .. } = peer;
    let mut parts = vec![quote::inline(&info.id)];
    parts.extend((info.id == reader.id()).then(|| "(you)".into()));
    parts.extend(info.title.as_deref().map(quote::label));
    parts.push(word(&info.state));
    parts.extend(info.last_turn.map(|end| format!("(last turn {})", word(&end))));
    parts.extend(summary.as_deref().map(|summary| format!("| says {}", quote::label(summary))));
    if reader.workspace().is_some_and(|own| own != info.workspace) {
        parts.push(format!("| in the worktree {}", quote::inline(&info.workspace.root)));
    }
    for (verb, paths) in
        [("holds", claims), ("changed", changed)].into_iter().filter(|(_, it)| !it.is_empty())
    {
        let paths: Vec<_> =
            paths.iter().map(|path| format!("\"{}\"", reader.shorten(path).replace('"', "\\\""))).collect();
        parts.push(format!("| {verb} {}", paths.join(", ")));
    }
    parts.join(" ")
}

impl Client {
    /// Queues the notices that are due. If that fails, they stay due.
    pub(crate) async fn brief(&self, session: &Session) {
        let due = session.briefing.replace(Briefing::Nothing);
        if due == Briefing::Nothing {
            return;
        }
        match self.briefing(session, due).await {
            Ok(notices) => session.notices.borrow_mut().extend(notices),
            Err(_) => session.briefing.update(|since| if since == Briefing::Nothing { due } else { since }),
        }
    }

    async fn briefing(&self, session: &Session, due: Briefing) -> Result<Vec<String>> {
        let mut notices = Vec::from_iter(self.name_peers(session).await?);
        if due == Briefing::Recap {
            let held = session.claims.paths();
            notices.extend(
                (!held.is_empty()).then(|| format!("You hold claims on {}.", session.list_paths(&held))),
            );
            notices.extend(self.name_unresolved(session).await?);
        }
        Ok(notices)
    }

    async fn name_peers(&self, session: &Session) -> Result<Option<String>> {
        let list = ListPeers {
            session: session.id().into(),
            include_offline: false,
            cursor: None,
            limit: PEERS_NAMED_MAX,
        };
        self.attach(session).await?;
        let listed = self.link.exchange(&list, &[]).await?.reply;
        let ancestors = std::iter::successors(Some(session.id().to_owned()), |id| {
            self.sessions.get(id).ok()?.info.parent.clone()
        });
        let family: Vec<_> = ancestors.take(PEERS_NAMED_MAX).collect();
        let peers = listed.peers.iter().filter(|peer| !family.contains(&peer.info.id));
        let lines: String = peers.map(|peer| format!("\n- {}", describe_peer(peer, session))).collect();
        let more = if listed.next.is_some() { "\nsession_list has more." } else { "" };
        Ok((!lines.is_empty())
            .then(|| format!("Other sessions work in this project. Quoted text is theirs:{lines}{more}")))
    }

    async fn name_unresolved(&self, session: &Session) -> Result<Option<String>> {
        let list = ListMail {
            viewer: Viewer::Session(session.id().into()),
            selection: Selection::Unresolved,
            limit: RECORDS_MAX,
            text_bytes: PREVIEW_BYTES,
            offer: false,
        };
        let records = self.ask_as(session, &list).await?.reply;
        let lines = records.iter().rev().map(|record| {
            format!(
                "- {} from {}, which begins {}",
                record.id,
                frame::sender(&record.envelope.from),
                quote::label(&record.text)
            )
        });
        let lead =
            "You acknowledged this mail but have not resolved it. session_messages reads it by message_id:";
        Ok((!records.is_empty()).then(|| format!("{lead}\n{}", quote::list(lines, "\n"))))
    }
}
