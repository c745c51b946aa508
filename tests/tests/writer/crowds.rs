//! What clients cost the writer when they come in crowds, or stop reading.

use std::io::Write;

use shoal_tests::{Client, World};
use shoal_wire::files::Inspect;
use shoal_wire::frame;
use shoal_wire::handshake::{Hello, PROTOCOL};
use shoal_wire::mail::Send;

use crate::mail::Mailer;

/// What the writer holds, as Linux's `/proc` shows it.
struct Gauge(u32, #[expect(dead_code, reason = "it keeps one connection open throughout")] Client);

impl Gauge {
    fn new(world: &World) -> Self {
        let (client, welcome) = Client::admitted(&world.state);
        Self(welcome.pid, client)
    }

    /// The writer closes a displaced file just after its reply, so that is waited for.
    fn descriptors(&self) -> usize {
        for _ in 0..10_000 {
            let entries = std::fs::read_dir(format!("/proc/{}/fd", self.0)).unwrap();
            let open: Vec<_> = entries.filter_map(|entry| entry.unwrap().path().read_link().ok()).collect();
            if open.iter().all(|file| !file.to_string_lossy().ends_with(".tmp (deleted)")) {
                return open.len();
            }
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        panic!("a displaced file stays open");
    }

    fn kibibytes(&self) -> usize {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.0)).unwrap();
        status.split_once("RssAnon:").unwrap().1.split_whitespace().next().unwrap().parse().unwrap()
    }
}

#[test]
fn thousands_of_clients_come_and_go_and_leave_no_memory_or_descriptors() {
    let world = World::started();
    let (gauge, mut stays) = (Gauge::new(&world), world.agent("stays"));
    let mut crowd = |rounds: std::ops::Range<usize>| {
        for round in rounds {
            let silent = Vec::from_iter((0..8).map(|_| Client::unadmitted(&world.state)));
            let mut unproved = Client::unadmitted(&world.state);
            unproved.call(Hello { protocol: PROTOCOL, version: "test".into() }).unwrap();
            let mut cut_short = world.client();
            cut_short.stream.write_all(&frame::encode_without_tail(&(), 1 << 20)).unwrap();
            let mut session = world.agent(&format!("session {round}"));
            session.claim(&[&format!("claimed {round}")]);
            stays.write("x", &round.to_string());
            silent.into_iter().chain([unproved, cut_short]).for_each(|mut client| client.hang_up());
            session.hang_up();
        }
        (gauge.kibibytes(), gauge.descriptors())
    };
    let (before, after) = (crowd(0..100), crowd(100..500));
    // SQLite's cache of pages is still filling.
    assert!(after.0 < before.0 + 2048 && after.1 <= before.1, "{before:?}, then {after:?}");
}

#[test]
fn a_client_that_never_reads_is_cut_off_at_a_bounded_cost_and_loses_no_mail() {
    const LETTERS: usize = 4500;
    let world = World::started();
    let (gauge, mut b) = (Gauge::new(&world), world.agent("b"));
    b.write("large", &"x".repeat(1 << 20));
    let before = (gauge.kibibytes(), gauge.descriptors());

    let mut deaf = world.agent("deaf");
    for _ in 0..100 {
        let inspect = Inspect { session: "deaf".into(), path: deaf.path("large"), known: None };
        let _unread = deaf.send(inspect, &[]);
    }
    b.write("large", "the file's turn is not tied to the socket");
    let mut peak = 0;
    for first in (0..LETTERS).step_by(100) {
        let letters =
            Vec::from_iter((first..first + 100).map(|number| b.letter("deaf", &number.to_string())));
        let sent = Vec::from_iter(letters.into_iter().map(|it| b.send(Send { wake: false, ..it }, &[])));
        sent.into_iter().for_each(|sent| drop(b.receive(sent).unwrap()));
        peak = peak.max(gauge.kibibytes());
    }
    deaf.await_close();
    assert!(peak < before.0 + (32 << 10), "from {before:?} to {peak}");
    assert!(gauge.descriptors() <= before.1);

    let mut back = world.agent("deaf");
    let kept = std::iter::repeat_with(|| back.admit()).take_while(|records| !records.is_empty()).flatten();
    assert!(kept.map(|record| record.text).eq((0..LETTERS).map(|number| number.to_string())));
}
