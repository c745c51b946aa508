//! A filesystem that keeps across a power cut only what `docs/recovery.md` trusts it to: a flushed file's
//! bytes, a flushed directory and its entries, and all or nothing of each rename.

use std::cell::RefMut;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use libc::{EEXIST, EINVAL, EISDIR, ENOENT, ENOTDIR};

use crate::pages::Pages;
use crate::{Result, machine, random, unix_time};

/// A file or directory. Unlike an inode number, it is never used again.
pub type Node = usize;

pub const ROOT: Node = 0;

/// The ways in which filesystems differ.
#[derive(Clone, Copy, Debug, Default)]
pub struct Traits {
    pub lacks_exchange: bool,
    pub lacks_birth_times: bool,
    pub reuses_inodes: bool,
    /// Timestamps move in steps of 4 ms.
    pub coarse_clock: bool,
}

#[derive(Clone, Default)]
struct Content {
    bytes: Pages,
    entries: BTreeMap<String, Node>,
}

#[derive(Clone)]
pub struct Inode {
    pub number: u64,
    /// With the file's type.
    pub mode: u32,
    pub born: Duration,
    pub modified: Duration,
    pub changed: Duration,
    pub(crate) descriptors: usize,
    current: Content,
    flushed: Content,
}

impl Inode {
    pub fn is_directory(&self) -> bool {
        self.mode & libc::S_IFMT == libc::S_IFDIR
    }

    pub fn bytes(&self) -> &Pages {
        &self.current.bytes
    }

    pub fn names(&self) -> Vec<String> {
        self.current.entries.keys().cloned().collect()
    }
}

/// A name in a directory.
pub type Entry = (Node, String);

/// Changes to entries that reach the disk together or not at all.
type Step = Vec<(Entry, Option<Node>)>;

#[derive(Clone, Copy, PartialEq)]
pub enum Rename {
    Over,
    ToFree,
    Exchange,
}

#[derive(Clone)]
pub struct Disk {
    pub traits: Traits,
    nodes: Vec<Inode>,
    /// Oldest first.
    unflushed: Vec<Step>,
}

impl Default for Disk {
    fn default() -> Self {
        let root = Inode::new(1, libc::S_IFDIR | 0o755, Duration::ZERO);
        Self { traits: Traits::default(), nodes: vec![root], unflushed: Vec::new() }
    }
}

impl Inode {
    fn new(number: u64, mode: u32, at: Duration) -> Self {
        let (current, flushed) = Default::default();
        Self { number, mode, born: at, modified: at, changed: at, descriptors: 0, current, flushed }
    }
}

/// For the world outside the writer, whose use of the disk takes no time and never fails.
pub fn disk() -> RefMut<'static, Disk> {
    machine().disk.borrow_mut()
}

impl Disk {
    pub fn inode(&self, node: Node) -> &Inode {
        &self.nodes[node]
    }

    pub(crate) fn inode_mut(&mut self, node: Node) -> &mut Inode {
        &mut self.nodes[node]
    }

    fn walk(&self, from: Node, path: &str, view: fn(&Inode) -> &Content) -> Result<Node> {
        let mut names = path.split('/').filter(|name| !matches!(*name, "" | "."));
        names.try_fold(if path.starts_with('/') { ROOT } else { from }, |node, name| {
            match &self.nodes[node] {
                inode if inode.is_directory() => view(inode).entries.get(name).copied().ok_or(ENOENT),
                _ => Err(ENOTDIR),
            }
        })
    }

    pub fn find(&self, from: Node, path: &str) -> Result<Node> {
        self.walk(from, path, |inode| &inode.current)
    }

    /// The path's last name, in a directory that exists.
    pub fn entry(&self, from: Node, path: &str) -> Result<Entry> {
        let (parent, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
        let parent = self.find(from, parent)?;
        if self.nodes[parent].is_directory() { Ok((parent, name.into())) } else { Err(ENOTDIR) }
    }

    fn at(&self, (directory, name): &Entry) -> Option<Node> {
        self.nodes[*directory].current.entries.get(name).copied()
    }

    pub fn read(&self, path: &str) -> Option<Vec<u8>> {
        Some(self.nodes[self.find(ROOT, path).ok()?].current.bytes.to_vec())
    }

    /// What a power cut would leave if it lost all that it may.
    pub fn read_flushed(&self, path: &str) -> Option<Vec<u8>> {
        Some(self.nodes[self.walk(ROOT, path, |inode| &inode.flushed).ok()?].flushed.bytes.to_vec())
    }

    fn timestamp(&self) -> Duration {
        let now = unix_time();
        if self.traits.coarse_clock { Duration::from_millis(now.as_millis() as u64 / 4 * 4) } else { now }
    }

    fn free_number(&self) -> u64 {
        let fresh = self.nodes.len() as u64 + 1;
        if !self.traits.reuses_inodes {
            return fresh;
        }
        let contents = self.nodes.iter().flat_map(|inode| [&inode.current, &inode.flushed]);
        let named = contents.flat_map(|content| content.entries.values());
        let named = named.chain(self.unflushed.iter().flatten().filter_map(|(_, node)| node.as_ref()));
        let open = self.nodes.iter().filter(|inode| inode.descriptors > 0);
        let used: BTreeSet<_> =
            named.map(|node| &self.nodes[*node]).chain(open).map(|it| it.number).collect();
        (2..fresh).find(|number| !used.contains(number)).unwrap_or(fresh)
    }

    pub fn create(&mut self, entry: Entry, mode: u32) -> Result<Node> {
        if entry.1.is_empty() || self.at(&entry).is_some() {
            return Err(EEXIST);
        }
        self.nodes.push(Inode::new(self.free_number(), mode, self.timestamp()));
        let node = self.nodes.len() - 1;
        self.take_step(vec![(entry, Some(node))]);
        Ok(node)
    }

    pub fn link(&mut self, node: Node, entry: Entry) -> Result<()> {
        self.at(&entry).map_or(Ok(()), |_| Err(EEXIST))?;
        self.take_step(vec![(entry, Some(node))]);
        Ok(())
    }

    pub fn unlink(&mut self, entry: Entry) -> Result<()> {
        if self.nodes[self.at(&entry).ok_or(ENOENT)?].is_directory() {
            return Err(EISDIR);
        }
        self.take_step(vec![(entry, None)]);
        Ok(())
    }

    pub fn rename(&mut self, from: Entry, to: Entry, how: Rename) -> Result<()> {
        let moved = self.at(&from).ok_or(ENOENT)?;
        let left = match (how, self.at(&to)) {
            (Rename::ToFree | Rename::Exchange, _) if self.traits.lacks_exchange => return Err(EINVAL),
            (Rename::ToFree, Some(_)) => return Err(EEXIST),
            (Rename::Exchange, other) => Some(other.ok_or(ENOENT)?),
            _ => None,
        };
        self.take_step(vec![(from, left), (to, Some(moved))]);
        Ok(())
    }

    fn take_step(&mut self, step: Step) {
        let now = self.timestamp();
        for ((directory, _), node) in &step {
            self.nodes[*directory].modified = now;
            node.iter().chain([directory]).for_each(|node| self.nodes[*node].changed = now);
        }
        self.apply(&step, |inode| &mut inode.current);
        self.unflushed.push(step);
    }

    fn apply(&mut self, step: &Step, view: fn(&mut Inode) -> &mut Content) {
        for ((directory, name), node) in step {
            let entries = &mut view(&mut self.nodes[*directory]).entries;
            match node {
                Some(node) => entries.insert(name.clone(), *node),
                None => entries.remove(name),
            };
        }
    }

    pub fn modify(&mut self, node: Node) -> &mut Pages {
        let now = self.timestamp();
        let inode = &mut self.nodes[node];
        (inode.modified, inode.changed) = (now, now);
        &mut inode.current.bytes
    }

    pub fn set_mode(&mut self, node: Node, mode: u32) {
        let now = self.timestamp();
        let inode = &mut self.nodes[node];
        (inode.mode, inode.changed) = (inode.mode & libc::S_IFMT | mode & 0o7777, now);
    }

    pub fn flush(&mut self, node: Node) {
        let inode = &mut self.nodes[node];
        if !inode.is_directory() {
            return inode.flushed.bytes.catch_up(&inode.current.bytes);
        }
        // From the newest back, since a step needs the earlier ones on the same names and directories.
        let (mut directories, mut entries, mut due) = (vec![node], Vec::new(), Vec::new());
        for index in (0..self.unflushed.len()).rev() {
            let is_due = |(entry, made): &(Entry, Option<Node>)| {
                entry.0 == node || entries.contains(entry) || made.is_some_and(|it| directories.contains(&it))
            };
            if self.unflushed[index].iter().any(is_due) {
                let step = self.unflushed.remove(index);
                directories.extend(step.iter().map(|((directory, _), _)| *directory));
                entries.extend(step.iter().map(|(entry, _)| entry.clone()));
                due.push(step);
            }
        }
        due.iter().rev().for_each(|step| self.apply(step, |inode| &mut inode.flushed));
    }

    /// Of all that is not flushed, each sector and each step survives with this chance. Tells whether any did not.
    pub fn lose_power(&mut self, survival_percent: u64) -> bool {
        let lost = std::cell::Cell::new(false);
        let survives = || {
            let survives = random::below(100) < survival_percent;
            lost.update(|lost| lost || !survives);
            survives
        };
        let (mut lost_entries, mut lost_nodes) = (Vec::new(), Vec::new());
        for step in std::mem::take(&mut self.unflushed) {
            let rests_on_lost =
                step.iter().any(|(entry, _)| lost_entries.contains(entry) || lost_nodes.contains(&entry.0));
            if !rests_on_lost && survives() {
                self.apply(&step, |inode| &mut inode.flushed);
            } else {
                lost_nodes.extend(step.iter().filter_map(|(_, node)| *node));
                lost_entries.extend(step.into_iter().map(|(entry, _)| entry));
            }
        }
        for inode in &mut self.nodes {
            inode.flushed.bytes.tear(&inode.current.bytes, survives);
            inode.current = inode.flushed.clone();
        }
        lost.get()
    }
}
