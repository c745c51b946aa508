//! What a sandboxed command may see and change.

use std::path::Path;

use shoal_wire::claims::ListClaims;

use crate::Client;
use crate::api::runtime::Ticket;
use crate::api::shell::Mount;

impl Client {
    pub fn mounts(&self, session: Option<String>, writable_root: Option<String>) -> Ticket {
        self.start(async move |client, _| {
            let mut mounts = Vec::new();
            if let Some(root) = writable_root.as_deref().map(Path::new) {
                mounts.extend(client.pins(root));
                for claimed in client.claimed_by_others(session).await {
                    if Path::new(&claimed).starts_with(root) {
                        mounts.push(Mount::ReadOnly(claimed));
                    } else if root.starts_with(&claimed) {
                        mounts.push(Mount::ReadOnly(root.display().to_string()));
                    }
                }
            }
            mounts.extend(client.reserved.borrow().iter().cloned().map(Mount::Hide));
            Ok(mounts)
        })
    }

    fn pins(&self, root: &Path) -> Vec<Mount> {
        let reserved = self.reserved.borrow();
        let ancestors = reserved.iter().flat_map(|hidden| Path::new(hidden).ancestors().skip(1));
        let mut movable: Vec<&Path> =
            ancestors.filter(|path| path.starts_with(root) && *path != root).collect();
        // Parents first: a later mount would cover what an earlier one put below it.
        movable.sort();
        movable.dedup();
        movable.iter().map(|directory| Mount::Pin(directory.display().to_string())).collect()
    }

    /// Claims live in the writer, so without one there are none.
    async fn claimed_by_others(&self, session: Option<String>) -> Vec<String> {
        let listing = self.briefly(async move |client| {
            let session = client.sessions.get(&session?).ok()?;
            client.ask_as(&session, &ListClaims { session: session.info.id.clone() }).await.ok()
        });
        listing.await.flatten().into_iter().flat_map(|answer| answer.reply).map(|claim| claim.path).collect()
    }
}
