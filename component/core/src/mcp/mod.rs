//! The `mcp` interface: the tools of `shoal mcp`.

mod file_tools;
mod peer;

pub use peer::Peer;

use crate::api::mcp::{Listing, Role};
use crate::{Client, delegation};

impl Client {
    pub fn describe_role(&self, role: Role) -> Listing {
        match role {
            Role::Delegator => delegation::listing(),
            Role::Peer => self.peer_listing(),
        }
    }
}
