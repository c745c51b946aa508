//! The four kinds of mutation in one form, and what deleting and renaming have of their own.

use shoal_tests::{Agent, Sent, World, refused};
use shoal_wire::failpoints::Action;
use shoal_wire::files::{OperationId, Publication, Publish, Remove, Rename};
use shoal_wire::history::Side;
use shoal_wire::{Code, Refusal};

use crate::{committed, stale};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Create,
    Replace,
    Delete,
    Rename,
}

pub const KINDS: [Kind; 4] = [Kind::Create, Kind::Replace, Kind::Delete, Kind::Rename];

/// One mutation of the file `x`. A rename moves it to `y`.
pub struct Mutation {
    pub kind: Kind,
    pub operation: OperationId,
}

pub enum InFlight {
    Publish(Sent<Publish>),
    Remove(Sent<Remove>),
    Rename(Sent<Rename>),
}

impl InFlight {
    pub fn receive(self, agent: &mut Agent) -> Result<(Publication, Vec<u8>), Refusal> {
        match self {
            Self::Publish(sent) => agent.receive(sent),
            Self::Remove(sent) => agent.receive(sent),
            Self::Rename(sent) => agent.receive(sent),
        }
    }
}

impl Mutation {
    /// Sets the project up for it.
    pub fn new(world: &World, kind: Kind) -> Self {
        if kind != Kind::Create {
            world.put("x", "old");
        }
        Self { kind, operation: Agent::fresh_operation() }
    }

    /// The failpoints that it passes, in order.
    pub fn steps(kind: Kind) -> Vec<&'static str> {
        let staging = matches!(kind, Kind::Create | Kind::Replace).then_some(["stage", "write", "sync_file"]);
        let shared = ["store.commit", "journaled", "switch", "check", "sync_directory", "record"];
        let clean_up = (kind != Kind::Rename).then_some("clean_up");
        staging.into_iter().flatten().chain(shared).chain(clean_up).chain(["reply"]).collect()
    }

    pub fn send(&self, agent: &mut Agent) -> InFlight {
        let operation = self.operation.clone();
        let old = (self.kind != Kind::Create).then_some("old");
        let (publish, remove, rename) =
            (agent.replacement("x", old, "new"), agent.removal("x", "old"), agent.renaming("x", "y", "old"));
        match self.kind {
            Kind::Create | Kind::Replace => {
                InFlight::Publish(agent.send(Publish { operation, ..publish }, b"new"))
            }
            Kind::Delete => InFlight::Remove(agent.send(Remove { operation, ..remove }, &[])),
            Kind::Rename => InFlight::Rename(agent.send(Rename { operation, ..rename }, &[])),
        }
    }

    pub fn run(&self, agent: &mut Agent) -> Result<Publication, Refusal> {
        self.send(agent).receive(agent).map(|(publication, _)| publication)
    }

    /// Whether it has taken effect. Anything but wholly or not at all fails the test.
    #[track_caller]
    pub fn has_landed(&self, world: &World) -> bool {
        let (x, y) = (world.read("x"), world.read("y"));
        match (self.kind, x.as_deref(), y.as_deref()) {
            (Kind::Create | Kind::Replace, Some("new"), None) | (Kind::Delete, None, None) => true,
            (Kind::Rename, None, Some("old")) => true,
            (Kind::Create, None, None) | (Kind::Replace | Kind::Delete | Kind::Rename, Some("old"), None) => {
                false
            }
            torn => panic!("neither old nor new: {torn:?}"),
        }
    }

    /// How many changes it adds to history.
    pub fn changes(&self) -> usize {
        if self.kind == Kind::Rename { 2 } else { 1 }
    }
}

#[track_caller]
pub fn assert_no_litter(world: &World) {
    let names = world.names();
    assert!(names.iter().all(|name| !name.starts_with(".shoal")), "{names:?}");
}

#[test]
fn every_kind_obeys_claims_and_is_done_once() {
    for kind in KINDS {
        let world = World::started();
        let (mut a, mut b) = (world.agent("a"), world.agent("b"));
        let mutation = Mutation::new(&world, kind);
        b.claim(&[if kind == Kind::Rename { "y" } else { "x" }]);
        refused(mutation.run(&mut a), Code::FileBusy);
        assert!(!mutation.has_landed(&world));
        b.hang_up();
        let first = committed(mutation.run(&mut a));
        assert_eq!(committed(mutation.run(&mut a)), first);
        assert!(mutation.has_landed(&world));
        assert_eq!(a.changes("").len(), mutation.changes());
        assert_no_litter(&world);
    }
}

#[test]
fn deleting_or_renaming_spares_a_save_that_it_had_not_seen() {
    for kind in [Kind::Delete, Kind::Rename] {
        for (step, save) in
            [("journaled", World::put as fn(&_, &_, &_)), ("switch", World::put), ("switch", World::save)]
        {
            let world = World::started();
            let (mut a, mutation) = (world.agent("a"), Mutation::new(&world, kind));
            world.arm(step, Action::Pause);
            let sent = mutation.send(&mut a);
            world.await_pause(step);
            save(&world, "x", "saved");
            world.disarm(step);
            assert_eq!(stale(sent.receive(&mut a)).1, "saved");
            assert_eq!(world.names(), ["x"]);
        }
    }
}

#[test]
fn a_rename_moves_the_very_file_and_history_says_where() {
    let world = World::started();
    let mut a = world.agent("a");
    world.put("x", "text");
    std::fs::hard_link(world.project.join("x"), world.root.join("twin")).unwrap();
    let fence = Some(a.claim(&["x", "new/y"]));
    let rename = Rename { fence, target_fence: fence, ..a.renaming("x", "new/y", "text") };
    let arrival = committed(a.call(rename)).change.unwrap();
    world.put("../twin", "the very file");
    assert_eq!((world.read("new/y").unwrap().as_str(), world.read("x")), ("the very file", None));
    assert_eq!(a.version(arrival, Side::After), "text");
    let publish = a.replacement("x", Some("text"), "late");
    assert_eq!(stale(a.exchange(publish, b"late")).0.recent[0].renamed_to, Some(a.path("new/y")));
}

#[test]
fn a_rename_never_overwrites_a_target_that_appears() {
    for step in ["journaled", "switch"] {
        let world = World::started();
        let (mut a, mutation) = (world.agent("a"), Mutation::new(&world, Kind::Rename));
        world.arm(step, Action::Pause);
        let sent = mutation.send(&mut a);
        world.await_pause(step);
        world.put("y", "theirs");
        world.disarm(step);
        assert!(refused(sent.receive(&mut a), Code::VersionConflict).cause.contains("already exists"));
        assert_eq!(["x", "y"].map(|path| world.read(path).unwrap()), ["old", "theirs"]);
    }
}
