//! Who holds what. Plain data: time is an argument.

use std::collections::{BTreeMap, HashSet};
use std::ops::Bound;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use shoal_wire::claims::{ClaimInfo, Fence};

use crate::files::Target;
use crate::identity::{is_within, key};
use crate::os::Stat;
use crate::sessions::Session;

pub struct Lease {
    pub target: Target,
    pub owner: Arc<Session>,
    pub purpose: Option<String>,
    pub fence: Fence,
    pub expires: Instant,
    /// The nearest directory that existed when it was granted, to notice if that is swapped.
    pub anchor: (Box<Path>, Stat),
    /// The sessions that it has turned away.
    pub wanted_by: HashSet<String>,
}

impl Lease {
    pub fn info(&self) -> ClaimInfo {
        ClaimInfo {
            path: self.target.path.clone(),
            holder: self.owner.author(),
            purpose: self.purpose.clone(),
        }
    }
}

#[derive(Default)]
pub struct Table {
    /// By its [`key`]. A path has several leases only if a subagent claims what its parent holds.
    by_path: BTreeMap<String, Vec<Lease>>,
    /// No lease expires before this.
    earliest_expiry: Option<Instant>,
}

impl Table {
    pub fn all(&self) -> impl Iterator<Item = &Lease> {
        self.by_path.values().flatten()
    }

    pub fn is_claimed(&self, path: &str) -> bool {
        self.by_path.contains_key(path)
    }

    /// The leases on the path or a directory above it.
    pub fn covering<'a>(&'a self, path: &'a str) -> impl Iterator<Item = &'a Lease> {
        let leases = |ancestor: &Path| self.by_path.get(&*key(ancestor.to_str()?));
        Path::new(path).ancestors().filter_map(leases).flatten()
    }

    /// Those, and the leases below it.
    pub fn overlapping<'a>(&'a self, path: &'a str) -> impl Iterator<Item = &'a Lease> {
        let (start, root) = (key(path), key(path));
        let after = self.by_path.range::<str, _>((Bound::Excluded(&*start), Bound::Unbounded));
        let below = after
            .take_while(move |(other, _)| other.starts_with(&*start))
            .filter(move |(it, _)| is_within(it, &root));
        self.covering(path).chain(below.flat_map(|(_, leases)| leases))
    }

    /// It supersedes its owner's earlier lease on that path.
    pub fn insert(&mut self, lease: Lease) {
        self.earliest_expiry = Some(self.earliest_expiry.map_or(lease.expires, |it| it.min(lease.expires)));
        let leases = self.by_path.entry(key(&lease.target.path).into()).or_default();
        leases.retain(|other| other.owner.id != lease.owner.id);
        leases.push(lease);
    }

    pub fn remove(&mut self, chosen: impl Fn(&Lease) -> bool) -> Vec<Lease> {
        let mut removed = Vec::new();
        self.by_path.retain(|_, leases| {
            removed.extend(leases.extract_if(.., |lease| chosen(lease)));
            !leases.is_empty()
        });
        removed
    }

    pub fn remove_expired(&mut self, now: Instant) -> Vec<Lease> {
        if self.earliest_expiry.is_none_or(|earliest| now < earliest) {
            return Vec::new();
        }
        let expired = self.remove(|lease| lease.expires <= now);
        self.earliest_expiry = self.all().map(|lease| lease.expires).min();
        expired
    }

    pub fn note_wanted(&mut self, claim: &ClaimInfo, by: &str) {
        let leases = self.by_path.get_mut(&*key(&claim.path)).into_iter().flatten();
        leases
            .filter(|it| it.owner.id == claim.holder.session)
            .for_each(|it| _ = it.wanted_by.insert(by.into()));
    }

    /// Lists the owner's leases, and gives a new life to all that are not part of a standoff.
    pub fn renew(&mut self, owner: &str, expires: Instant) -> Vec<String> {
        let awaited = self.awaited_by(owner);
        let own = self.by_path.values_mut().flatten().filter(|lease| lease.owner.id == owner);
        own.map(|lease| {
            if lease.wanted_by.is_disjoint(&awaited) {
                lease.expires = expires;
            }
            lease.target.path.clone()
        })
        .collect()
    }

    /// The holders that turned the session away, those that turned them away, and so on.
    fn awaited_by(&self, session: &str) -> HashSet<String> {
        let mut awaited = HashSet::new();
        let mut waiting = vec![session];
        while let Some(waiter) = waiting.pop() {
            let holders =
                self.all().filter(|lease| lease.wanted_by.contains(waiter)).map(|it| it.owner.id.as_str());
            waiting.extend(holders.filter(|holder| awaited.insert(holder.to_string())));
        }
        awaited
    }
}
