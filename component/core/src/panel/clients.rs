//! The settings of clients that may delegate.

use serde_json::json;
use shoal_wire::delegation::Policy;
use shoal_wire::delegation::host::Catalog;
use shoal_wire::delegation::person::{HostCatalog, ListClients, SaveClient};
use shoal_wire::recovery::ListHeld;

use crate::api::panel::{ClientEdit, ClientForm, Clients, Grant};
use crate::api::runtime::Ticket;
use crate::commands::mcp_server;
use crate::failure::Result;
use crate::runtime::CallError;
use crate::{Client, quote};

/// What is on offer, as values and labels, then whatever else is granted.
fn grants(offered: impl Iterator<Item = (String, String)>, granted: &[String]) -> Vec<Grant> {
    let grant = |(value, label): (String, String), available| Grant {
        granted: granted.contains(&value),
        value,
        label: quote::inline(&label),
        available,
    };
    let mut grants = Vec::from_iter(offered.map(|choice| grant(choice, true)));
    let gone = granted.iter().filter(|value| grants.iter().all(|grant| grant.value != **value));
    let gone = Vec::from_iter(gone.map(|value| grant((value.clone(), value.clone()), false)));
    grants.extend(gone);
    grants
}

/// The list to store, if the person has changed it.
fn revised(chosen: Option<Vec<String>>, known: &[Grant]) -> Option<Vec<String>> {
    let mut chosen = chosen?;
    let granted = || known.iter().filter(|grant| grant.granted);
    if granted().count() == chosen.len() && granted().all(|grant| chosen.contains(&grant.value)) {
        return None;
    }
    chosen.retain(|value| known.iter().all(|grant| grant.available || grant.value != *value));
    Some(chosen)
}

impl Client {
    async fn form(&self, policy: &Policy, catalog: &Catalog) -> Result<ClientForm> {
        let known = catalog.workspaces.iter().map(|it| (it.path.clone(), it.title.clone()));
        let mut workspaces = grants(known, &policy.workspaces);
        // A directory need not be one of the host's workspaces: it is enough that the writer can open it.
        for grant in workspaces.iter_mut().filter(|grant| grant.granted) {
            grant.available = match self.call(&ListHeld { directory: grant.value.clone() }).await {
                Err(CallError::Refused(_)) => false,
                opened => opened.map(|_| true)?,
            };
        }
        Ok(ClientForm {
            id: policy.id.clone(),
            label: policy.label.clone(),
            workspaces,
            presets: grants(
                catalog.presets.iter().map(|it| (it.id.clone(), it.label.clone())),
                &policy.presets,
            ),
            models: grants(catalog.models.iter().map(|it| (it.grant(), it.label.clone())), &policy.models),
            relay: policy.parent_interactions,
            configuration: String::new(),
        })
    }

    pub(super) async fn clients_view(&self, program: &str) -> Result<Clients> {
        let catalog = self.call(&HostCatalog {}).await?.reply;
        let mut existing = Vec::new();
        for record in self.call(&ListClients {}).await?.reply {
            let configuration =
                format!("{:#}", json!({ "mcpServers": { "dsh": mcp_server(&record, program) } }));
            existing.push(ClientForm { configuration, ..self.form(&record.policy, &catalog).await? });
        }
        Ok(Clients { existing, blank: self.form(&Policy::default(), &catalog).await? })
    }

    pub fn save_client_edit(&self, edit: ClientEdit) -> Ticket {
        self.start(async move |client, _| {
            let catalog = client.call(&HostCatalog {}).await?.reply;
            let mut policies =
                client.call(&ListClients {}).await?.reply.into_iter().map(|record| record.policy);
            let stored =
                client.form(&policies.find(|it| it.id == edit.id).unwrap_or_default(), &catalog).await?;
            let save = SaveClient {
                id: edit.id,
                create: edit.create,
                label: edit.label,
                workspaces: revised(edit.workspaces, &stored.workspaces),
                presets: revised(edit.presets, &stored.presets),
                models: revised(edit.models, &stored.models),
                parent_interactions: edit.relay,
            };
            client.call(&save).await?;
            Ok(())
        })
    }
}
