//! Sessions as others meet them: listings, lookup, and waking.

mod hosts;
mod listing;
mod lookup;
mod mailbox;
mod owed;
mod presence;
mod wake;

use std::sync::Arc;

use shoal_wire::peers::Viewer;
use shoal_wire::sessions::Workspace;

pub use hosts::Hosts;
pub use listing::{describe, live_conversations};
pub use lookup::{find, title_key};
pub use mailbox::Mailbox;
pub use owed::renew as renew_wakes;
pub use presence::{ended, record_state, tell_of_change};
pub use wake::{Wake, Waking};

use crate::connection::Connection;
use crate::identity;
use crate::refusal::Result;
use crate::router::Router;
use crate::writer::Writer;

pub fn register(router: &mut Router) {
    hosts::register(router);
    listing::register(router);
    lookup::register(router);
    presence::register(router);
    wake::register(router);
}

/// A viewer that has been established.
#[derive(Clone)]
pub struct Sight {
    /// `None`: the person.
    pub session: Option<String>,
    pub workspace: Workspace,
}

impl Sight {
    pub async fn of(writer: &Writer, connection: &Arc<Connection>, viewer: &Viewer) -> Result<Self> {
        match viewer.clone() {
            Viewer::Session(id) => {
                let workspace = writer.sessions.caller(connection, &id)?.workspace.clone();
                Ok(Self { session: Some(id), workspace })
            }
            Viewer::Person(directory) => {
                let workspace = writer.offload(move || identity::workspace_of(&directory)).await?;
                Ok(Self { session: None, workspace })
            }
        }
    }
}
