//! Who gets in, and what one client can do to the others.

use std::io::Write;

use shoal_tests::{Agent, Client, World, refused};
use shoal_wire::files::{Inspect, Publish};
use shoal_wire::handshake::{Hello, PROTOCOL, Prove, Stop};
use shoal_wire::limits::{FRAME_BYTES_MAX, HANDSHAKE_BYTES_MAX};
use shoal_wire::{ClientHeader, Code, Splice, frame};

fn hello() -> Hello {
    Hello { protocol: PROTOCOL, version: "test".into() }
}

fn prefix(header: usize, tail: usize) -> Vec<u8> {
    [header as u32, tail as u32].map(u32::to_le_bytes).concat()
}

#[test]
fn a_client_without_proof_can_do_nothing() {
    let world = World::started();
    let mut silent = Client::unadmitted(&world.state);
    silent.call(hello()).unwrap();

    let mut client = Client::unadmitted(&world.state);
    refused(client.call(Stop {}), Code::Unauthorized);
    client.await_close();

    let mut client = Client::unadmitted(&world.state);
    client.call(hello()).unwrap();
    refused(client.call(Prove {}), Code::Unauthorized);
    client.await_close();

    let mut client = Client::unadmitted(&world.state);
    refused(client.call(Hello { protocol: PROTOCOL + 1, ..hello() }), Code::HostIncompatible);

    world.advance_clock(11_000, 0);
    silent.await_close();
    world.agent("a").write("x", "others carry on");
    let mut names = std::fs::read_dir(&world.state).unwrap().map(|entry| entry.unwrap().file_name());
    assert!(names.all(|name| !name.to_string_lossy().starts_with("proof")));
}

#[test]
fn a_malformed_or_oversized_frame_ends_only_its_connection() {
    let world = World::started();
    let mut a = world.agent("a");
    let cases = [
        (Client::unadmitted(&world.state), prefix(HANDSHAKE_BYTES_MAX + 1, 0)),
        (Client::unadmitted(&world.state), [prefix(3, 0), b"{{{".into()].concat()),
        (world.client(), prefix(10, FRAME_BYTES_MAX)),
        (world.client(), [prefix(2, 0), b"[]".into()].concat()),
    ];
    for (mut client, bytes) in cases {
        client.stream.write_all(&bytes).unwrap();
        client.await_close();
    }
    for method in ["no.such.method", "file.publish"] {
        let header = ClientHeader { id: 999, method: method.into(), body: "not its body" };
        a.stream.write_all(&frame::encode(&header, &[])).unwrap();
    }
    a.write("x", "a bad call is only refused");
}

#[test]
fn bad_arguments_are_refused_and_change_nothing() {
    let world = World::started();
    let mut a = world.agent("a");
    world.put("x", "old");
    let splice = |at, removed, inserted| Splice { at, removed, inserted };
    let bad_splices = [
        vec![splice(4, 0, 3)],
        vec![splice(0, usize::MAX, 3)],
        vec![splice(2, 1, 3), splice(0, 1, 0)],
        vec![],
    ];
    for splices in bad_splices {
        let publish = Publish { splices, ..a.replacement("x", Some("old"), "new") };
        refused(a.publish(publish, "new"), Code::InvalidArgument);
    }
    for path in ["x".into(), a.path("nul\0"), a.path(&"n".repeat(256))] {
        let publish = Publish { path, ..a.replacement("x", None, "new") };
        refused(a.publish(publish, "new"), Code::InvalidArgument);
    }
    refused(a.call(Agent::attachment("", &world.project)), Code::InvalidArgument);
    refused(a.call(Agent::attachment("b", &world.root.join("missing"))), Code::FsNotFound);
    assert_eq!((world.names(), world.read("x").unwrap()), (vec!["x".into()], "old".into()));
}

#[test]
fn a_client_that_stops_reading_holds_up_nobody() {
    let world = World::started();
    let (mut deaf, mut b) = (world.agent("deaf"), world.agent("b"));
    world.put("large", &"x".repeat(1 << 20));
    for _ in 0..20 {
        let inspect = Inspect { session: "deaf".into(), path: deaf.path("large"), known: None };
        let _unread = deaf.send(inspect, &[]);
    }
    b.write("large", "the file's turn is not tied to the socket");
}

#[cfg(target_os = "linux")] // Only there can one thread be another user.
#[test]
fn another_user_is_not_spoken_to_even_if_the_directory_lets_them_in() {
    use std::io::Read;
    const NOBODY: libc::c_long = 65534;
    if !rustix::process::geteuid().is_root() {
        return crate::not_run("becoming another user needs root");
    }
    let world = World::started();
    for path in [&world.root, &world.state, &world.state.join("writer.sock")] {
        crate::parity::chmod(path, 0o777);
    }
    let connect = || {
        // SAFETY: no memory is passed. Unlike the C library's function, it changes this thread alone.
        assert_eq!(unsafe { libc::syscall(libc::SYS_setresuid, NOBODY, NOBODY, NOBODY) }, 0);
        shoal_local::connect(&world.state).unwrap()
    };
    let mut stranger = std::thread::scope(|scope| scope.spawn(connect).join().unwrap());
    let _ = stranger
        .write_all(&frame::encode(&ClientHeader { id: 1, method: "hello".into(), body: hello() }, &[]));
    assert_eq!(stranger.read(&mut [0]).unwrap_or(0), 0);
    world.agent("a").write("x", "its own user carries on");
}
