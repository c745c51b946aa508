//! The hosts that can resume stored sessions, and the sessions that they are resuming.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use shoal_wire::limits::LABEL_BYTES_MAX;
use shoal_wire::mail::Asleep;
use shoal_wire::peers::{Resume, Resumed, Serve};
use tokio::sync::{oneshot, watch};

use super::{Mailbox, owed, record_state};
use crate::clock;
use crate::connection::Connection;
use crate::refusal::Result;
use crate::router::{Request, Router};
use crate::store::{Db, Json};
use crate::writer::Writer;

/// Well within the time that a client gives a call.
const RESUME_TIME_MAX: Duration = Duration::from_secs(20);

type Verdict = std::result::Result<(), Asleep>;

#[derive(Default)]
pub struct Hosts(Mutex<State>);

#[derive(Default)]
struct State {
    /// Each with its home, oldest first.
    serving: Vec<(String, Arc<Connection>)>,
    waking: HashMap<String, watch::Receiver<Option<Verdict>>>,
    /// By session: takes the host's answer, which is its failure if it has one.
    asked: HashMap<String, oneshot::Sender<Option<String>>>,
}

pub fn register(router: &mut Router) {
    router.on(serve);
    router.on(resumed);
}

impl Hosts {
    pub fn is_waking(&self, session: &str) -> bool {
        self.0.lock().waking.contains_key(session)
    }

    /// Sends that arrive meanwhile share one attempt. If it fails, the mail waits for the person.
    pub async fn resume(&self, writer: &'static Writer, session: &str, home: &str) -> Verdict {
        let (verdict, shared) = watch::channel(None);
        let earlier = {
            let waking = &mut self.0.lock().waking;
            waking.get(session).cloned().or_else(|| waking.insert(session.into(), shared))
        };
        if let Some(mut earlier) = earlier {
            let shared = earlier.wait_for(Option::is_some).await;
            return shared.ok().and_then(|verdict| verdict.clone()).unwrap_or(Err(Asleep::NoHost));
        }
        let outcome = tokio::select! {
            outcome = self.ask_hosts(writer, session, home) => outcome,
            () = clock::sleep_until(clock::now() + RESUME_TIME_MAX) => Err(Asleep::ResumeFailed("its host is slow to answer".into())),
            () = writer.stopping() => Err(Asleep::ResumeFailed("the writer is stopping".into())),
        };
        {
            let mut state = self.0.lock();
            state.waking.remove(session);
            state.asked.remove(session);
        }
        if outcome.is_err() {
            let id = session.to_owned();
            let silence = move |db: &Db| match writer.sessions.get(&id) {
                None => Mailbox::silence(db, &id),
                Some(_) => Ok(()),
            };
            writer.store.note(silence);
        }
        record_state(writer, session);
        verdict.send_replace(Some(outcome.clone()));
        outcome
    }

    async fn ask_hosts(&self, writer: &'static Writer, session: &str, home: &str) -> Verdict {
        let serving = self.0.lock().serving.clone();
        let mut reason = Asleep::NoHost;
        for (_, host) in serving.iter().filter(|(served, host)| served == home && !host.is_closed()) {
            if writer.sessions.get(session).is_some() {
                break;
            }
            let (answer, answered) = oneshot::channel();
            self.0.lock().asked.insert(session.into(), answer);
            record_state(writer, session);
            host.push(&Resume { session: session.into() });
            tokio::select! {
                Ok(failure) = answered => match failure {
                    Some(cause) => reason = Asleep::ResumeFailed(cause),
                    None => return Ok(()),
                },
                () = host.closed() => {}
            }
        }
        writer.sessions.get(session).map(drop).ok_or(reason)
    }
}

async fn resumed(Request { writer, body, .. }: Request<Resumed>) -> Result<()> {
    if let Some(answer) = writer.hosts.0.lock().asked.remove(&body.session) {
        let _ =
            answer.send(body.failure.map(|cause| cause[..cause.floor_char_boundary(LABEL_BYTES_MAX)].into()));
    }
    Ok(())
}

async fn serve(Request { writer, connection, body, .. }: Request<Serve>) -> Result<()> {
    let Serve { home, archived } = body;
    {
        let serving = &mut writer.hosts.0.lock().serving;
        serving.retain(|(_, host)| !host.is_closed() && !Arc::ptr_eq(host, &connection));
        serving.push((home.clone(), connection));
    }
    let served = home.clone();
    let job = move |db: &Db| {
        archived.iter().try_for_each(|session| Mailbox::create(db, session))?;
        let listed = "address IN (SELECT value FROM json_each(?2))";
        let mut changed: Vec<String> = Vec::new();
        for sql in [
            format!(
                "UPDATE mailboxes SET archived_in = NULL WHERE archived_in = ?1 AND NOT {listed} RETURNING address"
            ),
            format!(
                "UPDATE mailboxes SET archived_in = ?1 WHERE archived_in IS NULL AND {listed} RETURNING address"
            ),
        ] {
            changed.extend(db.all(&sql, (&home, Json(&archived)), |row| row.get::<_, String>(0))?);
        }
        Ok(changed)
    };
    writer.store.defer(job).await?.iter().for_each(|session| record_state(writer, session));
    owed::resume_in(writer, served);
    Ok(())
}
