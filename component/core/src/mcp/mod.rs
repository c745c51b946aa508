//! The `mcp` interface: the tools of `shoal mcp`.

use crate::api::mcp::{Listing, Role};
use crate::{Client, delegation};

impl Client {
    pub fn describe_role(&self, role: Role) -> Listing {
        match role {
            Role::Delegator | Role::Peer => delegation::listing(),
        }
    }
}
