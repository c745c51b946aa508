//! `shoal client` and `shoal task`.

use std::convert::Infallible;
use std::io::{self, Write};

use clap::{Args, Subcommand};
use wasmtime::Result;

use crate::arguments::Listing;
use crate::component::api::commands::Invocation;
use crate::component::api::delegation::{ClientSettings, Intervention};
use crate::component::api::runtime::Ticket;
use crate::driver::{Driver, program};
use crate::invocation;

#[derive(Args)]
pub struct Group<Action: Subcommand> {
    #[command(subcommand)]
    action: Action,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
pub enum ClientAction {
    /// Create a client, with a token of its own and only the grants named here
    Add(Settings),
    /// Show each client's grants, and the command that serves it
    List,
    /// Change a client; naming a kind of grant replaces that list, and a bare option empties it
    Edit(Settings),
    /// Replace a client's token, and end its remote access
    Rotate { id: String },
    /// Remove a client; its sessions and records stay
    Remove { id: String },
    /// List what the running dsh has to grant
    Catalog,
    /// Let a client be served over HTTP, with a bearer of its own
    Remote {
        id: String,
        /// The public host name of your tunnel or proxy
        #[arg(long)]
        host: String,
    },
}

#[derive(Args)]
pub struct Settings {
    /// Lowercase letters, digits, _ and -
    id: String,
    /// The name in its sessions' titles [default: the id]
    #[arg(long)]
    label: Option<String>,
    /// A directory in which it may start tasks
    #[arg(long, value_name = "DIR", num_args = 0..=1)]
    workspace: Option<Vec<String>>,
    /// An agent preset that it may use, such as standard
    #[arg(long, num_args = 0..=1)]
    preset: Option<Vec<String>>,
    /// A model that it may use
    #[arg(long, value_name = "PROVIDER/MODEL", num_args = 0..=1)]
    model: Option<Vec<String>>,
    /// Trust it to pass on your answers to approvals and questions
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    relay_approvals: Option<bool>,
}

impl From<Settings> for ClientSettings {
    fn from(Settings { id, label, workspace, preset, model, relay_approvals }: Settings) -> Self {
        Self { id, label, workspaces: workspace, presets: preset, models: model, relay_approvals }
    }
}

#[derive(Subcommand)]
pub enum TaskAction {
    /// List delegated sessions by client, each with its newest task's status
    List {
        /// Print the list again whenever it changes
        #[arg(long, short)]
        follow: bool,
    },
    /// Take a session from its client; running work goes on
    Takeover { session: String },
    /// Give a session back to its client
    Release { session: String },
    /// Cancel a session's queued and running work
    Stop {
        session: String,
        /// Free the workspace if no dsh is left, or an earlier stop left the task unknown
        #[arg(long)]
        force: bool,
    },
    /// Hand one of your own sessions to a client
    Adopt { session: String, client: String },
    /// Show the audit records: grants, tasks, relayed answers and changes of control
    Log {
        /// How many of the newest to show, 200 at most
        #[arg(long, short = 'n', default_value_t = 100)]
        limit: u32,
    },
}

pub fn client(driver: &mut Driver, Group { action, json }: Group<ClientAction>) -> Result<Ticket> {
    let (api, store) = (driver.api.shoal_client_delegation(), &mut driver.store);
    let (here, program) = (&invocation(Listing { json })?, &program()?.display().to_string());
    match action {
        ClientAction::Add(settings) => api.call_add_client(store, here, program, &settings.into()),
        ClientAction::List => api.call_list_clients(store, here, program),
        ClientAction::Edit(settings) => api.call_edit_client(store, here, program, &settings.into()),
        ClientAction::Rotate { id } => api.call_rotate_client(store, here, program, &id),
        ClientAction::Remove { id } => api.call_remove_client(store, here, &id),
        ClientAction::Catalog => api.call_host_catalog(store, here),
        ClientAction::Remote { id, host } => api.call_allow_remote(store, here, &id, &host),
    }
}

pub fn task(driver: &mut Driver, Group { action, json }: Group<TaskAction>) -> Result<Ticket> {
    let (api, store) = (driver.api.shoal_client_delegation(), &mut driver.store);
    let here = &invocation(Listing { json })?;
    let (session, intervention) = match action {
        TaskAction::List { follow: true } => return follow(driver, here).map(|never| match never {}),
        TaskAction::List { follow: false } => return api.call_list_sessions(store, here),
        TaskAction::Adopt { session, client } => return api.call_adopt(store, here, &session, &client),
        TaskAction::Log { limit } => return api.call_audit(store, here, limit),
        TaskAction::Takeover { session } => (session, Intervention::Takeover),
        TaskAction::Release { session } => (session, Intervention::Release),
        TaskAction::Stop { session, force: false } => (session, Intervention::Stop),
        TaskAction::Stop { session, force: true } => (session, Intervention::Abandon),
    };
    api.call_intervene(store, here, &session, intervention)
}

fn follow(driver: &mut Driver, here: &Invocation) -> Result<Infallible> {
    let (mut seen, mut printed) = (String::new(), String::new());
    loop {
        let changed = driver.api.shoal_client_delegation().call_await_change(&mut driver.store, &seen)?;
        seen = driver.text(changed)?;
        let listed = driver.api.shoal_client_delegation().call_list_sessions(&mut driver.store, here)?;
        let list = driver.text(listed)?;
        if list != printed {
            io::stdout().write_all(list.as_bytes())?;
            printed = list;
        }
    }
}
