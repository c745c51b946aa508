//! Writers of different versions, and a service beside a writer that a client started.

use std::process::Stdio;

use shoal_tests::{Client, World, refused};
use shoal_wire::Code;
use shoal_wire::failpoints::{Action, VERSION_KEY};
use shoal_wire::handshake::{Hello, PROTOCOL, Stopping, Welcome};

use crate::committed;
use crate::lifecycle::{StopOnDrop, finish, spawn_start};
use crate::races::write_until;

const VERSION: &str = env!("CARGO_PKG_VERSION");

fn served_by(version: &str, on_demand: bool) -> World {
    let mut world = World::unstarted();
    let mut serve = world.serve_command(&[]);
    serve.env(VERSION_KEY, version);
    if on_demand {
        serve.arg("--on-demand").arg(&world.state);
    }
    assert_eq!(world.launch(serve), "\"listening\"");
    world
}

fn welcome(world: &World) -> Welcome {
    Client::admitted(&world.state).1
}

#[track_caller]
fn assert_service_stands_back(world: &World) {
    let service = world.serve_command(&[]).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&service.stdout), "\"lost_election\"\n");
    assert!(service.status.success(), "a service manager would restart it");
}

#[test]
fn an_older_writer_finishes_its_work_and_hands_over_once() {
    let mut world = served_by("0.0.9", true);
    let (mut a, mut b) = (world.agent("a"), world.agent("b"));
    world.put("x", "old");
    // B keeps the turn, so A's write is accepted but unfinished when the newer writers come.
    world.arm("keep_turn", Action::Last(60_000));
    b.try_write("x", None, "stale").unwrap();
    let sent = write_until(&world, "wait_for_turn", &mut a, "x", "accepted");

    let starts = [(); 3].map(|()| spawn_start(&world.state));
    b.push::<Stopping>();
    b.hang_up();
    committed(a.receive(sent).map(|(publication, _)| publication));
    assert!(world.await_exit().success());
    let _stop = StopOnDrop(&world.state);
    for started in starts.map(finish) {
        assert_eq!(started.failure, None);
    }
    let Welcome { version, epoch, .. } = welcome(&world);
    assert_eq!((version.as_str(), epoch), (VERSION, 2));
    assert_eq!(world.read("x").unwrap(), "accepted");
    assert_eq!(world.agent("a").changes("x").len(), 1);
}

#[test]
fn a_newer_writer_is_never_evicted() {
    // Compared as text, this would come first.
    let world = served_by("0.10.0", true);
    assert_eq!(finish(spawn_start(&world.state)).failure, None);
    assert_service_stands_back(&world);
    world.agent("a").write("x", "an older client works with it");
    let Welcome { version, epoch, .. } = welcome(&world);
    assert_eq!((version.as_str(), epoch), ("0.10.0", 1));
}

#[test]
fn a_newer_writer_with_bad_settings_leaves_the_older_one_running() {
    let world = served_by("0.0.9", true);
    std::fs::write(world.state.join("config.toml"), "wake_budget = many").unwrap();
    let failure = finish(spawn_start(&world.state)).failure.unwrap();
    assert!(failure.contains("config.toml"), "{failure}");
    assert_eq!(welcome(&world).version, "0.0.9");
}

#[test]
fn across_protocols_only_the_newer_client_is_admitted() {
    let world = World::started();
    let hello = |protocol, version: &str| {
        Client::unadmitted(&world.state).call(Hello { protocol, version: version.into() })
    };
    hello(PROTOCOL + 1, "99.0.0").expect("it must be able to ask for a handover");
    let refusal = refused(hello(PROTOCOL - 1, "0.0.9"), Code::HostIncompatible);
    assert!(refusal.cause.contains("shoal install"), "{refusal}");
}

#[test]
fn a_service_takes_over_from_a_client_but_not_from_a_service() {
    let mut world = served_by(VERSION, true);
    let mut service = world.serve_command(&[]).stdout(Stdio::null()).spawn().unwrap();
    assert!(world.await_exit().success());
    while shoal_local::connect(&world.state).is_err() {
        assert!(service.try_wait().unwrap().is_none(), "the service gave up");
        std::thread::yield_now();
    }
    let stop = StopOnDrop(&world.state);
    assert_service_stands_back(&world);
    let Welcome { pid, on_demand, .. } = welcome(&world);
    assert_eq!((pid, on_demand), (service.id(), false));
    drop(stop);
    assert!(service.wait().unwrap().success());
}
