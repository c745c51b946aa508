//! The `steps` interface: what a model is told before a request.

use crate::Client;
use crate::api::runtime::Ticket;
use crate::sessions::Session;

impl Client {
    pub fn prepare(&self, session: String) -> Ticket {
        self.start(async move |client, cancel| {
            let session = client.sessions.get(&session)?;
            let looking = session.clone();
            cancel.guard(client.briefly(async move |client| client.look_for_news(&looking).await)).await?;
            let mut notices = session.notices.take();
            let lapsed = session.claims.take_lapsed();
            if !lapsed.is_empty() {
                notices.push(format!(
                    "Your claim on {} has ended. Claim it again if you need it.",
                    session.list_paths(&lapsed)
                ));
            }
            Ok(notices.iter().map(|notice| format!("[Shoal] {notice}")).collect::<Vec<_>>().join("\n"))
        })
    }

    async fn look_for_news(&self, session: &Session) {
        // Whatever fails here is found again at the next step.
        if let Ok(news) = self.settle_open(session).await {
            session.notices.borrow_mut().extend(news);
            futures::future::join(self.look_around(session), self.renew(session)).await;
        }
    }
}
