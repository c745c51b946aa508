//! What a sandboxed command may see and change.

use std::path::Path;

use shoal_wire::claims::ListClaims;

use crate::Client;
use crate::api::runtime::Ticket;
use crate::api::shell::Mount;
use crate::sessions::Session;

/// How long after a command's start its sandbox may go by the claims that were listed then.
const FRESH_MS: u64 = 10;

impl Client {
    pub fn mounts(&self, session: Option<String>, writable_root: Option<String>) -> Ticket {
        self.start(async move |client, _| {
            let mut mounts = Vec::new();
            if let Some(root) = writable_root.as_deref().map(Path::new) {
                mounts.extend(client.pins(root));
                for claimed in client.claimed_by_others(session).await.unwrap_or_default() {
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

    /// Asks as a command begins, so that its sandbox need not wait for a round trip of its own.
    pub(super) async fn list_claims_ahead(&self, session: &Session) {
        let asked_ms = self.clock.now_ms();
        session.watch.claims_ahead.take();
        session.watch.claims_ahead.set(self.list_claims(session).await.map(|claimed| (asked_ms, claimed)));
    }

    /// Claims live in the writer, so without one there are none.
    async fn claimed_by_others(&self, session: Option<String>) -> Option<Vec<String>> {
        let session = self.sessions.get(&session?).ok()?;
        match session.watch.claims_ahead.take() {
            Some((asked_ms, claimed)) if self.clock.now_ms() <= asked_ms + FRESH_MS => Some(claimed),
            _ => self.briefly(async move |client| client.list_claims(&session).await).await?,
        }
    }

    async fn list_claims(&self, session: &Session) -> Option<Vec<String>> {
        let claims = self.ask_as(session, &ListClaims { session: session.info.id.clone() }).await.ok()?.reply;
        Some(claims.into_iter().map(|claim| claim.path).collect())
    }
}
