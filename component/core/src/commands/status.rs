//! `shoal status`.

use std::fmt::Write;

use serde::Serialize;
use shoal_wire::Refusal;
use shoal_wire::delegation::DelegatedSession;
use shoal_wire::feed::{Filter, Snapshot, Topic};
use shoal_wire::handshake::Welcome;
use shoal_wire::mail::{Delivery, Record};
use shoal_wire::peers::{Peer, Viewer};
use shoal_wire::sessions::SessionState;

use super::delegation::task_line;
use super::paint::{Ink, json, paint, word};
use super::{count, log};
use crate::api::commands::{Invocation, Style};
use crate::api::runtime::{IfAbsent, Ticket};
use crate::mail::frame;
use crate::{Client, claims, quote};

const UNPROTECTED: &str = "Shells, editors and dsh sessions without the plugin write around Shoal; `shoal restore` \
                           brings back work that they overwrite.\nShoal's own state is hidden only from commands in dsh's bubblewrap sandbox, and not from root.";

const LOST: &str =
    "the connection is lost, so changes and mail are refused; conversation, reads and the shell go on.";

#[derive(Serialize)]
struct Status {
    #[serde(flatten)]
    project: Snapshot,
    tasks: Vec<DelegatedSession>,
    writer: Welcome,
    unprotected: &'static str,
}

impl Client {
    pub fn status(&self, invocation: Invocation) -> Ticket {
        self.start(async move |client, _| {
            let writer = client.link.ready(IfAbsent::Start).await.map_err(|error| {
                let Refusal { code, cause, .. } = error.into();
                Refusal::new(code, format!("{LOST} {cause}"))
            })?;
            let filter = Filter { topics: Some(vec![Topic::Conflict]), ..Filter::default() };
            let project = client.whole_snapshot(Viewer::Person(invocation.directory.clone()), filter).await?;
            let tasks = client.open_tasks_in(&project.workspace.root).await?;
            let status = Status { project, tasks, writer, unprotected: UNPROTECTED };
            Ok(match invocation.style {
                Style::Json => json(&status),
                _ => status.render(&invocation, client.clock.unix_ms()),
            })
        })
    }
}

impl Status {
    fn render(&self, invocation: &Invocation, now_unix_ms: u64) -> String {
        let style = invocation.style;
        let Self { project, writer, .. } = self;
        let heading = |text| paint(style, Ink::Heading, text);
        let live =
            project.sessions.iter().filter(|session| session.info.state != SessionState::Offline).count();
        let protection = match live {
            0 => paint(style, Ink::Notable, "no session is running with Shoal here"),
            1 => paint(style, Ink::Good, "on, for 1 session"),
            _ => paint(style, Ink::Good, &format!("on, for {live} sessions")),
        };
        let mut text = String::new();
        let _ = writeln!(text, "{}     {}", heading("Project"), quote::inline(&project.workspace.root));
        let _ = writeln!(text, "{}  {protection}", heading("Protection"));
        let _ = writeln!(
            text,
            "{}      {}, pid {}",
            heading("Writer"),
            quote::inline(&writer.version),
            writer.pid
        );
        let shorten = |path: &str| quote::path_from(&project.workspace.root, path);
        let held = project.held.iter().flat_map(|held| held.files.iter().map(move |file| (held, file)));
        let undelivered = project.mail.iter().filter(|record| record.delivery != Delivery::Delivered);
        let inbox =
            (project.inbox > 0).then(|| format!("{} for `shoal inbox`", count(project.inbox, "message")));
        let conflicts =
            project.conflicts.iter().map(|event| log::line(event, invocation, now_unix_ms).trim().into());
        let sections = [
            ("Sessions", project.sessions.iter().map(|session| self.session_line(session, style)).collect()),
            (
                "Claims",
                project.claims.iter().map(|claim| claims::describe(claim, &shorten(&claim.path))).collect(),
            ),
            ("Tasks", self.tasks.iter().map(|task| task_line(task, style)).collect()),
            ("Mail not delivered", undelivered.map(mail_line).chain(inbox).collect()),
            ("Latest conflicts", conflicts.collect::<Vec<String>>()),
            (
                "Held until `shoal recover`",
                held.map(|(held, file)| {
                    format!(
                        "{}: {}",
                        paint(style, Ink::Bad, &shorten(&file.path)),
                        quote::inline(&held.reason)
                    )
                })
                .collect(),
            ),
        ];
        for (title, lines) in sections.iter().filter(|(_, lines)| !lines.is_empty()) {
            let _ = writeln!(text, "\n{}\n  {}", heading(title), lines.join("\n  "));
        }
        let _ = writeln!(text, "\n{}", paint(style, Ink::Faint, self.unprotected));
        text
    }

    fn session_line(&self, peer: &Peer, style: Style) -> String {
        let session = &peer.info;
        let ink = match session.state {
            SessionState::Running | SessionState::Waking => Ink::Good,
            SessionState::Waiting => Ink::Notable,
            _ => Ink::Faint,
        };
        let state = paint(style, ink, &format!("{:8}", word(&session.state)));
        let mut parts = vec![state, quote::inline(&session.id)];
        parts.extend(session.title.as_deref().map(quote::label));
        parts.extend(session.last_turn.map(|end| format!("last turn {}", word(&end))));
        parts
            .extend(session.parent.as_deref().map(|parent| format!("subagent of {}", quote::inline(parent))));
        if session.workspace != self.project.workspace {
            parts.push(format!("in {}", quote::inline(&session.workspace.root)));
        }
        parts.extend(peer.summary.as_deref().map(|summary| format!("says {}", quote::label(summary))));
        let troubles = [
            (peer.cut_off, "its connection was lost in the middle of a turn".into()),
            (peer.waiting_mail > 0, format!("{} waiting", count(peer.waiting_mail, "message"))),
            (peer.wake_budget_spent, "peers have spent its wake_budget: prompt it to go on".into()),
        ];
        parts.extend(
            troubles.iter().filter(|(applies, _)| *applies).map(|(_, text)| paint(style, Ink::Notable, text)),
        );
        parts.join("  ")
    }
}

fn mail_line(record: &Record) -> String {
    let (from, to) = (frame::sender(&record.envelope.from), quote::inline(&record.envelope.to));
    format!("{} from {from} to {to}: {}", record.id, frame::states(record))
}
