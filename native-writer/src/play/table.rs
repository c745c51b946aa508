//! Which live sessions' work is in which files. It is rebuilt from history when a session attaches.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use parking_lot::Mutex;
use shoal_wire::Hash;
use shoal_wire::history::{Change, Work};

use crate::identity::is_within;
use crate::os::Stat;
use crate::sessions::Sessions;

/// Bounds what a survey looks at.
pub const FILES_MAX: usize = 1_000;

#[derive(Default)]
pub struct Play(Mutex<Table>);

#[derive(Default)]
struct Table {
    /// Each live session's files, by its newest change to them.
    sessions: HashMap<String, BTreeMap<u64, Arc<str>>>,
    files: HashMap<Arc<str>, File>,
}

#[derive(Default)]
struct File {
    /// Oldest first.
    shares: Vec<Share>,
    /// What history last knew it to hold, and metadata that vouches for that.
    known: Option<(Option<Hash>, Option<Stat>)>,
}

#[derive(Clone)]
pub struct Share {
    pub session: String,
    pub change: u64,
}

pub struct Watched {
    pub path: Arc<str>,
    pub known: Option<(Option<Hash>, Option<Stat>)>,
}

impl Table {
    fn enter(&mut self, session: &str, change: &Change) -> Option<&mut File> {
        let own = self.sessions.get_mut(session)?;
        let path: Arc<str> = change.path.as_str().into();
        let shares = &mut self.files.entry(path.clone()).or_default().shares;
        if let Some(at) = shares.iter().position(|share| share.session == session) {
            if shares[at].change > change.id {
                return None;
            }
            own.remove(&shares.remove(at).change);
        }
        let share = Share { session: session.into(), change: change.id };
        shares.insert(shares.partition_point(|other| other.change < change.id), share);
        own.insert(change.id, path.clone());
        if own.len() > FILES_MAX
            && let Some((_, oldest)) = own.pop_first()
        {
            self.drop_share(session, &oldest);
        }
        self.files.get_mut(&path)
    }

    fn drop_share(&mut self, session: &str, path: &str) {
        let Some(file) = self.files.get_mut(path) else { return };
        file.shares.retain(|share| share.session != session);
        if file.shares.is_empty() {
            self.files.remove(path);
        }
    }
}

impl Play {
    pub fn join(&self, session: &str, earlier: &[Change]) {
        let mut table = self.0.lock();
        table.sessions.entry(session.into()).or_default();
        earlier.iter().for_each(|change| _ = table.enter(session, change));
    }

    /// A change was just made. It is ignored if its session is no longer live.
    pub fn enter(&self, session: &str, change: &Change) {
        let mut table = self.0.lock();
        table.enter(session, change);
        if let Some(file) = table.files.get_mut(change.path.as_str()) {
            file.known = Some((change.after, None));
        }
    }

    /// Returns whether the session was live.
    pub fn leave(&self, session: &str) -> bool {
        let mut table = self.0.lock();
        let Some(own) = table.sessions.remove(session) else { return false };
        own.values().for_each(|path| table.drop_share(session, path));
        true
    }

    pub fn forget(&self, root: &str) {
        let mut table = self.0.lock();
        table.files.retain(|path, _| !is_within(path, root));
        table.sessions.values_mut().for_each(|own| own.retain(|_, path| !is_within(path, root)));
    }

    /// Whose work is at stake if the file is found to hold `found`.
    pub fn affected(&self, sessions: &Sessions, path: &str, found: Option<Hash>) -> Vec<Work> {
        let table = self.0.lock();
        let file = table.files.get(path).filter(|file| file.known.is_none_or(|(known, _)| known != found));
        let work = |share: &Share| {
            Some(Work { author: sessions.get(&share.session)?.author(), change: share.change })
        };
        file.into_iter().flat_map(|file| &file.shares).filter_map(work).collect()
    }

    /// The newest files below `root`, or with the session's own work.
    pub fn watched(&self, root: &str, session: &str) -> Vec<Watched> {
        let table = self.0.lock();
        let is_own = |file: &File| file.shares.iter().any(|share| share.session == session);
        let mut files: Vec<_> =
            table.files.iter().filter(|(path, file)| is_within(path, root) || is_own(file)).collect();
        files.sort_unstable_by_key(|(_, file)| {
            std::cmp::Reverse(file.shares.last().map(|share| share.change))
        });
        files
            .into_iter()
            .take(FILES_MAX)
            .map(|(path, file)| Watched { path: path.clone(), known: file.known })
            .collect()
    }

    /// By the session's newest change to each.
    pub fn files_of(&self, session: &str) -> BTreeMap<u64, Arc<str>> {
        self.0.lock().sessions.get(session).cloned().unwrap_or_default()
    }

    pub fn shares(&self, path: &str) -> Vec<Share> {
        self.0.lock().files.get(path).map(|file| file.shares.clone()).unwrap_or_default()
    }

    /// History now agrees that the file holds `hash`. The caller has its turn.
    pub fn saw(&self, path: &str, hash: Option<Hash>, stat: Option<Stat>) {
        if let Some(file) = self.0.lock().files.get_mut(path) {
            file.known = Some((hash, stat));
        }
    }
}
