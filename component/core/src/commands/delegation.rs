//! The `delegation` interface: `shoal client` and `shoal task`.

use std::path::Path;

use serde_json::{Value, json};
use shoal_wire::delegation::person::{
    self as wire, Adopt, AllowRemote, AuditRecord, ClientRecord, ClientSessions, HostCatalog, Intervene,
    ListClients, ListDelegated, ListOpenTasks, ReadAudit, RemoveClient, RotateClient, SaveClient,
};
use shoal_wire::delegation::{Control, DelegatedSession, Status, Watch};

use super::paint::{Ink, age, json, paint, word};
use crate::api::commands::{Invocation, Style};
use crate::api::delegation::{ClientSettings, Intervention};
use crate::api::runtime::Ticket;
use crate::delegation::describe_session;
use crate::failure::Result;
use crate::{Client, quote};

fn either(style: Style, value: Value, text: String) -> String {
    if style == Style::Json { json(&value) } else { text }
}

/// The entry for the client's own list of MCP servers.
pub fn mcp_server(client: &ClientRecord, program: &str) -> Value {
    json!({ "command": program, "args": ["mcp", "--connection", client.connection_file] })
}

impl From<Intervention> for wire::Intervention {
    fn from(how: Intervention) -> Self {
        match how {
            Intervention::Takeover => Self::Takeover,
            Intervention::Release => Self::Release,
            Intervention::Stop => Self::Stop,
            Intervention::Abandon => Self::Abandon,
        }
    }
}

fn client_json(client: &ClientRecord, program: &str) -> Value {
    let mut described = json!(client);
    described["mcp"] = mcp_server(client, program);
    described
}

fn client_text(
    ClientRecord { policy, connection_file }: &ClientRecord,
    program: &str,
    style: Style,
) -> String {
    let list =
        |grants: &[String]| if grants.is_empty() { "none".into() } else { quote::inline(&grants.join(", ")) };
    let command = shlex::try_join([program, "mcp", "--connection", connection_file]).unwrap_or_default();
    format!(
        "{}  {}\n  Workspaces  {}\n  Presets     {}\n  Models      {}\n  Approvals   {}\n  MCP server  {}\n",
        paint(style, Ink::Heading, &policy.id),
        quote::label(&policy.label),
        list(&policy.workspaces),
        list(&policy.presets),
        list(&policy.models),
        if policy.parent_interactions { "relayed through the client" } else { "answered in dsh only" },
        quote::inline(&command),
    )
}

fn show_client(client: &ClientRecord, program: &str, style: Style) -> String {
    either(style, client_json(client, program), client_text(client, program, style))
}

pub fn task_line(session: &DelegatedSession, style: Style) -> String {
    let (ink, status) = match &session.last_run {
        Some((_, status @ Status::Running)) => (Ink::Good, word(status)),
        Some((_, status @ (Status::Failed | Status::Unknown))) => (Ink::Bad, word(status)),
        Some((_, status)) => (if status.is_final() { Ink::Faint } else { Ink::Notable }, word(status)),
        None => (Ink::Faint, "idle".into()),
    };
    format!(
        "{}  {}  {}  in {}{}",
        paint(style, ink, &format!("{status:16}")),
        quote::inline(&session.session_id),
        quote::label(&session.title),
        quote::inline(&session.resources.workspace),
        if session.control == Control::User { "  (taken over)" } else { "" },
    )
}

fn group_text(group: &ClientSessions, style: Style) -> String {
    let lines = group.sessions.iter().map(|session| format!("  {}\n", task_line(session, style)));
    let former = if group.former { "  (removed)" } else { "" };
    format!("{}{former}\n{}", paint(style, Ink::Heading, &group.id), String::from_iter(lines))
}

fn or_else(text: String, if_empty: &str) -> String {
    if text.is_empty() { format!("{if_empty}\n") } else { text }
}

impl Client {
    /// The sessions in a checkout whose task is not over.
    pub(super) async fn open_tasks_in(&self, root: &str) -> Result<Vec<DelegatedSession>> {
        let mut sessions = self.call(&ListOpenTasks {}).await?.reply;
        sessions.retain(|session| Path::new(&session.resources.workspace).starts_with(root));
        Ok(sessions)
    }

    pub fn list_clients(&self, Invocation { style, .. }: Invocation, program: String) -> Ticket {
        self.start(async move |client, _| {
            let clients = client.call(&ListClients {}).await?.reply;
            let text = clients.iter().map(|client| client_text(client, &program, style)).collect();
            let value = clients.iter().map(|client| client_json(client, &program)).collect();
            Ok(either(style, value, or_else(text, "No client may delegate. `shoal client add` makes one.")))
        })
    }

    pub fn save_client(
        &self,
        invocation: Invocation,
        program: String,
        new: ClientSettings,
        create: bool,
    ) -> Ticket {
        let ClientSettings { id, label, workspaces, presets, models, relay_approvals: parent_interactions } =
            new;
        let workspaces = workspaces.map(|paths| paths.iter().map(|path| invocation.resolve(path)).collect());
        let save = SaveClient { id, create, label, workspaces, presets, models, parent_interactions };
        self.start(async move |client, _| {
            Ok(show_client(&client.call(&save).await?.reply, &program, invocation.style))
        })
    }

    pub fn rotate_client(&self, Invocation { style, .. }: Invocation, program: String, id: String) -> Ticket {
        self.start(async move |client, _| {
            let rotated = client.call(&RotateClient { id }).await?.reply;
            let text = format!(
                "{} has a new token, and no remote access. Restart its MCP server.\n",
                rotated.policy.id
            );
            Ok(either(style, client_json(&rotated, &program), text))
        })
    }

    pub fn remove_client(&self, Invocation { style, .. }: Invocation, id: String) -> Ticket {
        self.start(async move |client, _| {
            client.call(&RemoveClient { id: id.clone() }).await?;
            Ok(either(
                style,
                json!({ "id": id }),
                format!("Removed {id}. Its sessions stay in `shoal task list`.\n"),
            ))
        })
    }

    pub fn allow_remote(&self, Invocation { style, .. }: Invocation, id: String, host: String) -> Ticket {
        self.start(async move |client, _| {
            let file = client.call(&AllowRemote { id: id.clone(), host }).await?.reply;
            let text = format!(
                "{id} can be served with `shoal mcp --http`. Its bearer is in {}\n",
                quote::inline(&file)
            );
            Ok(either(style, json!({ "id": id, "remoteFile": file }), text))
        })
    }

    pub fn host_catalog(&self, Invocation { style, .. }: Invocation) -> Ticket {
        self.start(async move |client, _| {
            let catalog = client.call(&HostCatalog {}).await?.reply;
            let options = (catalog.workspaces.iter().map(|known| format!("--workspace {}", known.path)))
                .chain(catalog.presets.iter().map(|preset| format!("--preset {}", preset.id)))
                .chain(catalog.models.iter().map(|model| format!("--model {}", model.grant())));
            Ok(either(style, json!(catalog), options.map(|option| quote::inline(&option) + "\n").collect()))
        })
    }

    pub fn list_delegated(&self, Invocation { style, .. }: Invocation) -> Ticket {
        self.start(async move |client, _| {
            let groups = client.call(&ListDelegated {}).await?.reply;
            let describe = |ClientSessions { id, label, former, sessions }: &ClientSessions| {
                let sessions = Vec::from_iter(sessions.iter().map(describe_session));
                json!({ "id": id, "label": label, "former": former, "sessions": sessions })
            };
            let used = groups.iter().filter(|group| !group.sessions.is_empty());
            let text =
                or_else(used.map(|group| group_text(group, style)).collect(), "No session is delegated.");
            Ok(either(style, groups.iter().map(describe).collect(), text))
        })
    }

    pub fn intervene(
        &self,
        Invocation { style, .. }: Invocation,
        session: String,
        how: Intervention,
    ) -> Ticket {
        let text = match how {
            Intervention::Takeover => "The session is yours. Running work goes on.",
            Intervention::Release => "Its client controls the session again.",
            Intervention::Stop | Intervention::Abandon => {
                "Its work is being stopped. `shoal task list` shows when it has ended."
            }
        };
        self.start(async move |client, _| {
            client.call(&Intervene { session: session.clone(), intervention: how.into() }).await?;
            Ok(either(style, json!({ "sessionId": session }), format!("{text}\n")))
        })
    }

    pub fn adopt(&self, Invocation { style, .. }: Invocation, session: String, owner: String) -> Ticket {
        self.start(async move |client, _| {
            client.call(&Adopt { session: session.clone(), client: owner.clone() }).await?;
            Ok(either(
                style,
                json!({ "sessionId": session }),
                format!("{owner} may now give the session tasks.\n"),
            ))
        })
    }

    pub fn audit(&self, Invocation { style, .. }: Invocation, limit: u32) -> Ticket {
        self.start(async move |client, _| {
            let records = client.call(&ReadAudit { limit }).await?.reply;
            let line = |AuditRecord { at, client: who, action, detail }: &AuditRecord| {
                let when = paint(style, Ink::Faint, &format!("{:>8}", age(client.clock.unix_ms(), *at)));
                format!("{when}  {who}  {action}  {}\n", quote::inline(detail))
            };
            Ok(either(
                style,
                json!(records),
                or_else(records.iter().map(line).collect(), "Nothing was delegated."),
            ))
        })
    }

    pub fn await_delegation_change(&self, seen: String) -> Ticket {
        self.keep_attached();
        self.start(async move |client, cancel| {
            loop {
                let changed = client.hosting.changed.next();
                if client.link.connection().is_some()
                    && let Ok(answer) = client.call(&Watch {}).await
                    && answer.reply != seen
                {
                    return Ok(answer.reply);
                }
                cancel.guard(changed).await?;
            }
        })
    }
}
