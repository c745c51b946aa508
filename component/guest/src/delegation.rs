//! Forwards the interfaces for outside agents.

use shoal_core::api::commands::Invocation;
use shoal_core::api::delegation::{self, ClientSettings, Intervention};
use shoal_core::api::runtime::{Failure, Ticket};
use shoal_core::api::sessions::SessionInfo;
use shoal_core::api::tools::Place;
use shoal_core::api::{hosting, mcp};

use crate::{Component, client};

impl delegation::Guest for Component {
    fn list_clients(invocation: Invocation, program: String) -> Ticket {
        client().list_clients(invocation, program)
    }

    fn add_client(invocation: Invocation, program: String, settings: ClientSettings) -> Ticket {
        client().save_client(invocation, program, settings, true)
    }

    fn edit_client(invocation: Invocation, program: String, settings: ClientSettings) -> Ticket {
        client().save_client(invocation, program, settings, false)
    }

    fn rotate_client(invocation: Invocation, program: String, id: String) -> Ticket {
        client().rotate_client(invocation, program, id)
    }

    fn remove_client(invocation: Invocation, id: String) -> Ticket {
        client().remove_client(invocation, id)
    }

    fn allow_remote(invocation: Invocation, id: String, host: String) -> Ticket {
        client().allow_remote(invocation, id, host)
    }

    fn host_catalog(invocation: Invocation) -> Ticket {
        client().host_catalog(invocation)
    }

    fn list_sessions(invocation: Invocation) -> Ticket {
        client().list_delegated(invocation)
    }

    fn intervene(invocation: Invocation, session: String, intervention: Intervention) -> Ticket {
        client().intervene(invocation, session, intervention)
    }

    fn adopt(invocation: Invocation, session: String, owner: String) -> Ticket {
        client().adopt(invocation, session, owner)
    }

    fn audit(invocation: Invocation, limit: u32) -> Ticket {
        client().audit(invocation, limit)
    }

    fn await_change(seen: String) -> Ticket {
        client().await_delegation_change(seen)
    }
}

impl hosting::Guest for Component {
    fn begin(host: hosting::HostInfo) {
        client().begin_hosting(host);
    }

    fn end() {
        client().end_hosting();
    }

    fn next_directive() -> Ticket {
        client().next_directive()
    }

    fn take_directive(ticket: Ticket) -> Result<hosting::Directive, Failure> {
        client().take(ticket)
    }

    fn complete(id: u32, outcome: Result<hosting::Outcome, Failure>) {
        client().complete(id, outcome);
    }

    fn stir(session: String) {
        client().stir(&session);
    }

    fn relays(session: String) -> bool {
        client().relays(&session)
    }
}

impl mcp::Guest for Component {
    fn describe(role: mcp::Role) -> mcp::Listing {
        client().describe_role(role)
    }

    fn delegate(token: String, tool: String, arguments: String) -> Ticket {
        client().delegate(token, tool, arguments)
    }

    fn confine(directory: String, home: Option<String>) -> Ticket {
        client().confine(directory, home)
    }

    fn seat(directory: String, name: Option<String>, number: u32) -> Result<SessionInfo, Failure> {
        client().seat(directory, name, number)
    }

    fn paths_in(tool: String, arguments: String) -> Vec<String> {
        client().peer_paths(&tool, &arguments)
    }

    fn file_to_load(tool: String, places: Vec<Place>) -> Option<String> {
        client().file_to_load(&tool, &places)
    }

    fn run(
        session: String,
        tool: String,
        arguments: String,
        places: Vec<Place>,
        file: Option<mcp::Loaded>,
    ) -> Ticket {
        client().run_for_peer(session, tool, arguments, places, file)
    }
}
