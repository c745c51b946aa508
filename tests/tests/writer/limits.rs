//! The protocol's limits.

use std::io::Write;

use shoal_tests::{Agent, Client, World, refused};
use shoal_wire::files::Publish;
use shoal_wire::handshake::{Hello, PROTOCOL};
use shoal_wire::limits::{HANDSHAKE_BYTES_MAX, HEADER_BYTES_MAX, ID_BYTES_MAX, SPLICES_MAX};
use shoal_wire::peers::Announce;
use shoal_wire::{Call, ClientHeader, Code, Splice, frame};

use crate::committed;

/// The call that `make` gives for as much padding as brings its header to `bytes`.
fn padded<C: Call>(bytes: usize, make: impl Fn(String) -> C) -> C {
    let header = ClientHeader { id: 1, method: C::METHOD.into(), body: make(String::new()) };
    make("x".repeat(bytes + frame::PREFIX_BYTES - frame::encode(&header, &[]).len()))
}

#[test]
fn a_frame_an_id_and_a_list_of_splices_are_taken_at_their_limits() {
    let world = World::started();
    let hello = padded(HANDSHAKE_BYTES_MAX, |version| Hello { protocol: PROTOCOL, version });
    Client::unadmitted(&world.state).call(hello).unwrap();

    let mut a = world.agent("a");
    let announce = |bytes| padded(bytes, |summary| Announce { session: "a".into(), summary });
    assert!(refused(a.call(announce(HEADER_BYTES_MAX)), Code::PayloadTooLarge).cause.contains("summary"));
    let mut cut_off = world.client();
    let header =
        ClientHeader { id: 1, method: Announce::METHOD.into(), body: announce(HEADER_BYTES_MAX + 1) };
    cut_off.stream.write_all(&frame::encode(&header, &[])[..frame::PREFIX_BYTES]).unwrap();
    cut_off.await_close();

    a.call(Agent::attachment(&"i".repeat(ID_BYTES_MAX), &world.project)).unwrap();
    refused(a.call(Agent::attachment(&"i".repeat(ID_BYTES_MAX + 1), &world.project)), Code::InvalidArgument);

    let old = "a".repeat(SPLICES_MAX + 1);
    world.put("x", &old);
    let mut splice = |count| {
        let splices = (0..count).map(|at| Splice { at, removed: 1, inserted: 1 }).collect();
        let publish = Publish { splices, ..a.replacement("x", Some(&old), "") };
        a.publish(publish, &"b".repeat(count))
    };
    splice(SPLICES_MAX + 1).unwrap_err();
    committed(splice(SPLICES_MAX));
    assert!(world.read("x").unwrap() == "b".repeat(SPLICES_MAX) + "a");
}
