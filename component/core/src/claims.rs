//! The claims that a session holds: taking, renewing and losing them.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;

use shoal_wire::claims::{Claim, ClaimInfo, Claimed, Fence, Release, Renew};
use shoal_wire::{Code, Refusal};

use crate::api::sessions::Call;
use crate::failure::Result;
use crate::sessions::Session;
use crate::{Client, quote};

/// So that a claim outlives two lost renewals.
const RENEWALS_PER_LIFE: u64 = 3;

const BUSY_ADVICE: &str =
    "Work on something else, or ask its holder with session_send and then call session_wait.";

#[derive(Default)]
pub struct Claims {
    held: RefCell<BTreeMap<String, Held>>,
    renewing: Cell<bool>,
}

struct Held {
    fence: Fence,
    /// It has ended, but the model still counts on it. Until it is told, its changes there are refused.
    lapsed: bool,
}

impl Claims {
    pub fn fence_for(&self, path: &str) -> Option<Fence> {
        let held = self.held.borrow();
        held.iter()
            .filter(|(claimed, _)| Path::new(path).starts_with(claimed))
            .map(|(_, held)| held.fence)
            .max()
    }

    /// Adds what to do to a refusal that a claim caused.
    pub fn advise(&self, refusal: Refusal, path: &str) -> Refusal {
        let advice = match refusal.code {
            Code::FileBusy => BUSY_ADVICE,
            Code::StaleFencingToken => {
                self.held.borrow_mut().retain(|claimed, _| !Path::new(path).starts_with(claimed));
                "Nothing was changed. Claim it again, or repeat the change without a claim."
            }
            Code::ResourceRecovering => "Ask the person to run `shoal recover`.",
            _ => return refusal,
        };
        Refusal::new(refusal.code, format!("{}. {advice}", refusal.cause))
    }

    /// The claims that have ended unasked, which the model is now being told.
    pub fn take_lapsed(&self) -> Vec<String> {
        self.held.borrow_mut().extract_if(.., |_, held| held.lapsed).map(|(path, _)| path).collect()
    }

    pub fn end_all(&self) {
        self.held.borrow_mut().clear();
    }

    pub fn paths(&self) -> Vec<String> {
        self.live().into_iter().map(|(path, _)| path).collect()
    }

    fn live(&self) -> Vec<(String, Fence)> {
        let held = self.held.borrow();
        held.iter().filter(|(_, held)| !held.lapsed).map(|(path, held)| (path.clone(), held.fence)).collect()
    }
}

impl Client {
    pub(crate) async fn claim(
        &self,
        call: &Call,
        paths: Vec<String>,
        purpose: Option<String>,
    ) -> Result<String> {
        let session = self.sessions.get(&call.session)?;
        let operation = self.next_operation(&session, call);
        let claim = Claim { session: call.session.clone(), operation, paths, purpose };
        match self.ask_as(&session, &claim).await?.reply {
            Claimed::Granted { paths, fence, ttl_ms } => {
                let text =
                    format!("Claimed {} until you release it or your turn ends.", session.list_paths(&paths));
                session
                    .claims
                    .held
                    .borrow_mut()
                    .extend(paths.into_iter().map(|path| (path, Held { fence, lapsed: false })));
                self.keep_renewed(session, ttl_ms);
                Ok(text)
            }
            Claimed::Busy(claims) => {
                let holders = quote::list(
                    claims.iter().map(|claim| describe(claim, &session.shorten(&claim.path))),
                    "; ",
                );
                Err(Refusal::new(
                    Code::FileBusy,
                    format!("nothing was claimed. In the way: {holders}. {BUSY_ADVICE}"),
                ))
            }
        }
    }

    pub(crate) async fn release_own(&self, call: &Call, paths: Option<Vec<String>>) -> Result<String> {
        let session = self.sessions.get(&call.session)?;
        let operation = self.next_operation(&session, call);
        let release = Release { session: call.session.clone(), operation, paths };
        let released = self.ask_as(&session, &release).await?.reply;
        let asked = |held: &str| {
            release
                .paths
                .as_ref()
                .is_none_or(|paths| paths.iter().any(|path| Path::new(held).starts_with(path)))
        };
        session.claims.held.borrow_mut().retain(|path, _| !asked(path) && !released.contains(path));
        Ok(match released.is_empty() {
            true => "You held no such claim.".into(),
            false => format!("Released {}.", session.list_paths(&released)),
        })
    }

    fn keep_renewed(&self, session: Rc<Session>, ttl_ms: u64) {
        if session.claims.renewing.replace(true) {
            return;
        }
        self.spawn(async move |client| {
            loop {
                client.clock.sleep(ttl_ms.div_ceil(RENEWALS_PER_LIFE)).await;
                if !client.renew(&session).await {
                    return session.claims.renewing.set(false);
                }
            }
        });
    }

    /// Renews the session's claims and notes those that have ended. False if it has none left.
    pub(crate) async fn renew(&self, session: &Session) -> bool {
        let asked = session.claims.live();
        if asked.is_empty() {
            return false;
        }
        // A claim ends with its connection, so there is no point in making another.
        let renewed = match self.is_attached(session) {
            true => self.link.exchange(&Renew { session: session.info.id.clone() }, &[]).await.ok(),
            false => None,
        };
        let renewed = renewed.map(|answer| answer.reply).unwrap_or_default();
        for (path, fence) in asked.iter().filter(|(path, _)| !renewed.contains(path)) {
            if let Some(held) =
                session.claims.held.borrow_mut().get_mut(path).filter(|held| held.fence == *fence)
            {
                held.lapsed = true;
            }
        }
        !session.claims.live().is_empty()
    }
}

/// `path` is the claim's, as it should be shown.
pub fn describe(claim: &ClaimInfo, path: &str) -> String {
    let purpose = claim.purpose.as_deref().map(|purpose| format!(" for {}", quote::label(purpose)));
    format!("{path}, held by {}{}", quote::author(&claim.holder), purpose.unwrap_or_default())
}
