//! A session on a connection of its own, with short forms for the calls that tests make most.

use std::ops::{Deref, DerefMut};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use shoal_wire::claims::{Claim, Claimed, Fence};
use shoal_wire::files::{Committed, OperationId, Outcome, Publication, Publish, Remove, Rename, Settle};
use shoal_wire::history::{Cause, Change, Event, EventKind, Log, Page, ReadChange, Side};
use shoal_wire::limits::EVENTS_PER_PAGE_MAX;
use shoal_wire::sessions::{Attach, Attached, Report, SessionKind, SessionState};
use shoal_wire::{Hash, Refusal, Splice};

use crate::{Client, text};

/// Its methods take paths relative to the directory that it started in, or absolute ones.
pub struct Agent {
    pub id: String,
    pub attached: Attached,
    directory: String,
    client: Client,
}

impl Deref for Agent {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl DerefMut for Agent {
    fn deref_mut(&mut self) -> &mut Client {
        &mut self.client
    }
}

impl Agent {
    /// The call that begins a new run of a dsh session titled "Title of `id`".
    pub fn attachment(id: &str, directory: &Path) -> Attach {
        let (session, directory, title) = (id.into(), text(directory), Some(format!("Title of {id}")));
        Attach {
            session,
            kind: SessionKind::Dsh,
            directory,
            parent: None,
            title,
            incarnation: None,
            run: None,
        }
    }

    pub fn attach(mut client: Client, attach: Attach) -> Result<Self, Refusal> {
        let attached = client.call(attach.clone())?;
        Ok(Self { id: attach.session, attached, directory: attach.directory, client })
    }

    pub fn path(&self, path: &str) -> String {
        text(&Path::new(&self.directory).join(path))
    }

    pub fn fresh_operation() -> OperationId {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        OperationId { call: format!("call-{}", NEXT.fetch_add(1, Ordering::Relaxed)), part: "0".into() }
    }

    /// The call that replaces `old` with `new`, which goes in its tail.
    pub fn replacement(&self, path: &str, old: Option<&str>, new: &str) -> Publish {
        Publish {
            session: self.id.clone(),
            operation: Self::fresh_operation(),
            path: self.path(path),
            expected: old.map(|old| Hash::of(old.as_bytes())),
            splices: vec![Splice { at: 0, removed: old.map_or(0, str::len), inserted: new.len() }],
            umask: 0o022,
            fence: None,
            cause: Cause::Ordinary,
            branch: None,
            takes_splices: false,
        }
    }

    pub fn removal(&self, path: &str, old: &str) -> Remove {
        let (session, operation, expected) =
            (self.id.clone(), Self::fresh_operation(), Hash::of(old.as_bytes()));
        Remove { session, operation, path: self.path(path), expected, fence: None, cause: Cause::Ordinary }
    }

    pub fn renaming(&self, path: &str, target: &str, old: &str) -> Rename {
        let Remove { session, operation, path, expected, .. } = self.removal(path, old);
        let target = self.path(target);
        Rename { session, operation, path, target, expected, umask: 0o022, fence: None, target_fence: None }
    }

    pub fn publish(&mut self, publish: Publish, new: &str) -> Result<Publication, Refusal> {
        self.exchange(publish, new.as_bytes()).map(|(publication, _)| publication)
    }

    pub fn try_write(&mut self, path: &str, old: Option<&str>, new: &str) -> Result<Publication, Refusal> {
        self.publish(self.replacement(path, old, new), new)
    }

    /// Replaces whatever the file holds, and returns the change's id.
    #[track_caller]
    pub fn write(&mut self, path: &str, new: &str) -> u64 {
        let old = std::fs::read_to_string(self.path(path)).ok();
        match self.try_write(path, old.as_deref(), new) {
            Ok(Publication::Committed(Committed { change: Some(change), .. })) => change,
            other => panic!("writing {path}: {other:?}"),
        }
    }

    pub fn settle(&mut self, operation: &OperationId) -> Outcome {
        self.client.call(Settle { session: self.id.clone(), operation: operation.clone() }).unwrap()
    }

    pub fn report(&mut self, state: SessionState) {
        self.client
            .call(Report { session: self.id.clone(), state: Some(state), ..Report::default() })
            .unwrap();
    }

    pub fn claiming(&self, paths: &[&str]) -> Claim {
        let (paths, purpose) =
            (paths.iter().map(|path| self.path(path)).collect(), format!("work of {}", self.id));
        Claim { session: self.id.clone(), operation: Self::fresh_operation(), paths, purpose: Some(purpose) }
    }

    pub fn try_claim(&mut self, paths: &[&str]) -> Claimed {
        self.client.call(self.claiming(paths)).unwrap()
    }

    #[track_caller]
    pub fn claim(&mut self, paths: &[&str]) -> Fence {
        match self.try_claim(paths) {
            Claimed::Granted { fence, .. } => fence,
            busy => panic!("claiming {paths:?}: {busy:?}"),
        }
    }

    /// All events at or below the path, oldest first.
    pub fn events(&mut self, path: &str) -> Vec<Event> {
        let log = Log { path: Some(self.path(path)), limit: EVENTS_PER_PAGE_MAX, ..Log::default() };
        let (mut events, mut next) = (Vec::new(), Some(Page::After(0)));
        while let Some(page) = next {
            let reply = self.call(Log { page, ..log.clone() }).unwrap();
            events.extend(reply.events);
            next = reply.next;
        }
        events
    }

    /// The changes among them, each with its author's id.
    pub fn changes(&mut self, path: &str) -> Vec<(Option<String>, Change)> {
        let change = |event: Event| match event.kind {
            EventKind::Changed(change) => Some((event.author.map(|author| author.session), change)),
            _ => None,
        };
        self.events(path).into_iter().filter_map(change).collect()
    }

    pub fn version(&mut self, change: u64, side: Side) -> String {
        String::from_utf8(self.exchange(ReadChange { change, side }, &[]).unwrap().1).unwrap()
    }
}
