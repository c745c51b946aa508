//! The writer's log.

use std::fs;

use shoal_tests::{World, refused};
use shoal_wire::Code;
use shoal_wire::failpoints::Action;

use crate::mail::Mailer;

const IO_ERROR: Action = Action::Fail(shoal_tests::system::IO_ERROR);

#[test]
fn the_log_names_faults_and_holds_no_content() {
    let mut world = World::started();
    let (mut a, _b) = (world.agent("a"), world.agent("b"));
    a.write("notes.txt", "SECRET one");
    a.mail("b", "SECRET two");
    for step in ["write", "store.commit", "sync_directory"] {
        world.arm(step, IO_ERROR);
        a.try_write("notes.txt", Some("SECRET one"), "SECRET three").unwrap_err();
        let _ = a.try_mail("b", "SECRET four");
        world.disarm(step);
    }
    refused(a.try_mail("SECRET five", "to nobody"), Code::SessionNotFound);
    a.write("notes.txt", "SECRET six");
    world.stop();
    world.configure("history_days = 0");
    assert!(!world.serve_command(&[]).output().unwrap().status.success());

    let log = fs::read_to_string(world.state.join("writer.log")).unwrap();
    let events =
        ["started version", "STORAGE_ERROR", "holding", "settled", "as a client asked", "cannot start"];
    assert!(events.iter().all(|event| log.contains(event)) && log.contains("notes.txt"), "{log}");
    assert!(!log.contains("SECRET"), "{log}");
}

#[test]
fn the_log_is_bounded_and_no_path_forges_a_line() {
    let world = World::started();
    let mut a = world.agent("a");
    let long = vec!["d".repeat(200); 4].join("/");
    let path = format!("{long}/{}", if cfg!(windows) { "x" } else { "x\n\u{1b}[2Jforged" });
    world.arm("stage", IO_ERROR);
    for _ in 0..2000 {
        refused(a.try_write(&path, None, "new"), Code::StorageError);
    }
    for name in ["writer.log", "writer.log.old"] {
        let log = fs::read_to_string(world.state.join(name)).unwrap();
        assert!(log.len() < 520 << 10, "{name} has {} bytes", log.len());
        assert!(
            log.lines().all(|line| line.contains("STORAGE_ERROR") && !line.contains('\u{1b}')),
            "{log:.2000}"
        );
    }
}
