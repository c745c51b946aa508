//! `shoal status`.

use std::fmt::Write;

use serde::Serialize;
use shoal_wire::delegation::DelegatedSession;
use shoal_wire::handshake::Welcome;
use shoal_wire::sessions::{DescribeProject, Project, SessionInfo, SessionState};

use super::delegation::task_line;
use super::paint::{Ink, json, paint, word};
use crate::api::commands::{Invocation, Style};
use crate::api::runtime::{IfAbsent, Ticket};
use crate::{Client, claims, quote};

const UNPROTECTED: &str = "Shells, editors and dsh sessions without the plugin write around Shoal; `shoal restore` \
                           brings back work that they overwrite.\nShoal's own state is hidden only from commands in dsh's bubblewrap sandbox, and not from root.";

#[derive(Serialize)]
struct Status {
    #[serde(flatten)]
    project: Project,
    tasks: Vec<DelegatedSession>,
    writer: Welcome,
    unprotected: &'static str,
}

impl Client {
    pub fn status(&self, invocation: Invocation) -> Ticket {
        self.start(async move |client, _| {
            let writer = client.link.ready(IfAbsent::Start).await?;
            let project = client.call(&DescribeProject { directory: invocation.directory }).await?.reply;
            let tasks = client.open_tasks_in(&project.workspace.root).await?;
            let status = Status { project, tasks, writer, unprotected: UNPROTECTED };
            Ok(match invocation.style {
                Style::Json => json(&status),
                style => status.render(style),
            })
        })
    }
}

impl Status {
    fn render(&self, style: Style) -> String {
        let Self { project, writer, .. } = self;
        let heading = |text| paint(style, Ink::Heading, text);
        let live = project.sessions.iter().filter(|session| session.state != SessionState::Offline).count();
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
        let sections: [(&str, Vec<String>); 4] = [
            ("Sessions", project.sessions.iter().map(|session| self.session_line(session, style)).collect()),
            (
                "Claims",
                project.claims.iter().map(|claim| claims::describe(claim, &shorten(&claim.path))).collect(),
            ),
            ("Tasks", self.tasks.iter().map(|task| task_line(task, style)).collect()),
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

    fn session_line(&self, session: &SessionInfo, style: Style) -> String {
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
        parts.join("  ")
    }
}
