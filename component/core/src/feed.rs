//! The `feed` interface: snapshots, and the events that follow one.

use std::pin::pin;

use futures::future::select;
use serde::Serialize;
use shoal_wire::Call;
use shoal_wire::feed::{
    Filter, Follow, Followed, ITEMS_PER_PAGE_MAX, ListMutations, MutationStatus, Snapshot, TakeSnapshot,
    Topic,
};
use shoal_wire::files::Outcome;
use shoal_wire::mail::{ReadMail, TEXT_BYTES_MAX};
use shoal_wire::peers::Viewer;

use crate::Client;
use crate::api::feed as api;
use crate::api::runtime::{IfAbsent, Ticket};
use crate::commands::paint::json;
use crate::failure::Result;

/// How long others get to restart a writer that has gone. A follower starts none, or `shoal stop` would not last.
const RESTART_WAIT_MS: u64 = 1_000;

impl From<api::Viewer> for Viewer {
    fn from(viewer: api::Viewer) -> Self {
        match viewer {
            api::Viewer::Session(id) => Self::Session(id),
            api::Viewer::Person(directory) => Self::Person(directory),
        }
    }
}

impl From<api::Filter> for Filter {
    fn from(api::Filter { topics, path, session }: api::Filter) -> Self {
        let topic = |topic| match topic {
            api::Topic::File => Topic::File,
            api::Topic::Conflict => Topic::Conflict,
            api::Topic::Claim => Topic::Claim,
            api::Topic::Mail => Topic::Mail,
            api::Topic::Delivery => Topic::Delivery,
            api::Topic::Session => Topic::Session,
        };
        Self { topics: topics.map(|topics| topics.into_iter().map(topic).collect()), path, session }
    }
}

#[derive(Serialize)]
struct Mutation {
    path: Option<String>,
    state: &'static str,
    change: Option<u64>,
}

impl From<MutationStatus> for Mutation {
    fn from(MutationStatus { path, outcome }: MutationStatus) -> Self {
        let (state, change) = match outcome {
            None => ("prepared", None),
            Some(Outcome::Committed(committed)) => ("committed", committed.change),
            Some(Outcome::Aborted) => ("aborted", None),
            Some(Outcome::NeedsRecovery { .. }) => ("needs_recovery", None),
        };
        Self { path, state, change }
    }
}

impl Client {
    async fn call_for<C: Call>(&self, viewer: &Viewer, call: &C) -> Result<C::Reply> {
        let answer = match viewer {
            Viewer::Session(id) => self.ask_as(&*self.sessions.get(id)?, call).await,
            Viewer::Person(_) => self.ask(call).await,
        };
        Ok(answer?.reply)
    }

    /// Every page of a snapshot, as one.
    pub(crate) async fn whole_snapshot(&self, viewer: Viewer, filter: Filter) -> Result<Snapshot> {
        let mut take = TakeSnapshot { viewer, filter, page: None, limit: ITEMS_PER_PAGE_MAX };
        let mut whole = self.call_for(&take.viewer, &take).await?;
        while whole.next.is_some() {
            take.page = whole.next.take();
            let page = self.call_for(&take.viewer, &take).await?;
            whole.sessions.extend(page.sessions);
            whole.claims.extend(page.claims);
            whole.held.extend(page.held);
            whole.mail.extend(page.mail);
            whole.conflicts.extend(page.conflicts);
            whole.events.extend(page.events);
            whole.next = page.next;
        }
        Ok(whole)
    }

    /// What follows the cursor now, which may be nothing. The cursor moves on.
    pub(crate) async fn read_events(&self, follow: &mut Follow) -> Result<Followed> {
        loop {
            let page = self.call_for(&follow.viewer, follow).await?;
            follow.cursor = Some(page.cursor.clone());
            if !page.events.is_empty() || !page.more {
                return Ok(page);
            }
        }
    }

    /// Waits for the next events that the viewer may see, but no longer than `wait_ms`.
    pub(crate) async fn await_events(&self, follow: &mut Follow, wait_ms: Option<u64>) -> Result<Followed> {
        let deadline = wait_ms.map(|ms| self.clock.now_ms() + ms);
        loop {
            let stirred = self.mail.stirred.next();
            let page = self.read_events(follow).await?;
            if !page.events.is_empty() {
                return Ok(page);
            }
            let closed = pin!(self.link.closed());
            let (news, left) =
                (select(stirred, closed), deadline.map(|at| at.saturating_sub(self.clock.now_ms())));
            match left {
                None => drop(news.await),
                Some(ms) if ms > 0 && self.clock.within(ms, news).await.is_some() => {}
                Some(_) => return Ok(page),
            }
            if self.link.connection().is_none() {
                self.clock.sleep(RESTART_WAIT_MS).await;
                self.link.ready(IfAbsent::GiveUp).await?;
            }
        }
    }

    pub fn snapshot(
        &self,
        viewer: api::Viewer,
        filter: api::Filter,
        page: Option<String>,
        limit: Option<u32>,
    ) -> Ticket {
        let limit = limit.map_or(ITEMS_PER_PAGE_MAX, |limit| limit as usize);
        let take = TakeSnapshot { viewer: viewer.into(), filter: filter.into(), page, limit };
        self.start(async move |client, cancel| {
            Ok(json(&cancel.guard(client.call_for(&take.viewer, &take)).await??))
        })
    }

    pub fn next_events(
        &self,
        viewer: api::Viewer,
        filter: api::Filter,
        cursor: String,
        wait_ms: Option<u32>,
    ) -> Ticket {
        let mut follow = Follow { viewer: viewer.into(), filter: filter.into(), cursor: Some(cursor) };
        self.start(async move |client, cancel| {
            Ok(json(&cancel.guard(client.await_events(&mut follow, wait_ms.map(u64::from))).await??))
        })
    }

    pub fn message(&self, viewer: api::Viewer, message: String) -> Ticket {
        let read =
            ReadMail { viewer: viewer.into(), message, start: 0, text_bytes: TEXT_BYTES_MAX, offer: false };
        self.start(async move |client, _| Ok(json(&client.call_for(&read.viewer, &read).await?)))
    }

    pub fn mutations(&self, session: String, position: u64) -> Ticket {
        self.start(async move |client, _| {
            let session = client.sessions.get(&session)?;
            let list = ListMutations { session: session.id().into(), call: session.call_key(position) };
            let listed = client.ask_as(&session, &list).await?.reply;
            Ok(json(&listed.into_iter().map(Mutation::from).collect::<Vec<_>>()))
        })
    }
}
