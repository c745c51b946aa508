//! The real `shoal` command, with the component in it and a writer that it starts itself. They need no dsh, so they
//! run on every system.

mod peer;

use std::env::consts::EXE_SUFFIX;
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use shoal_tests::system::built;
use shoal_tests::{World, text};

use peer::Peer;

/// A project, and a state directory whose writer is stopped on drop.
struct Terminal(World);

impl Terminal {
    fn new() -> Self {
        Self(World::unstarted())
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(built(&format!("shoal{EXE_SUFFIX}")));
        command.args(arguments).current_dir(&self.0.project).env("SHOAL_HOME", &self.0.state);
        command
    }

    fn try_run(&self, arguments: &[&str]) -> Result<String, String> {
        let output = self.command(arguments).output().unwrap();
        let [printed, error] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        if output.status.success() { Ok(printed) } else { Err(error) }
    }

    #[track_caller]
    fn run(&self, arguments: &[&str]) -> String {
        self.try_run(arguments).unwrap()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.try_run(&["stop"]);
    }
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| text.contains(part)), "{text}");
}

#[test]
fn status_starts_a_writer_that_outlives_it_and_shows_sessions_and_claims() {
    let terminal = Terminal::new();
    let status: Value = serde_json::from_str(&terminal.run(&["status", "--json"])).unwrap();
    assert_has(&status.to_string(), &[&text(&terminal.0.project)]);
    let mut a = terminal.0.agent("a");
    a.claim(&["src/x.txt"]);
    assert_has(&terminal.run(&["status"]), &["Title of a", " src/x.txt", "work of a"]);
    terminal.run(&["release", "src/x.txt"]);
    assert!(!terminal.run(&["status"]).contains("src/x.txt"));
    terminal.run(&["stop"]);
    a.await_close();
}

#[cfg(unix)]
#[test]
fn a_package_that_two_profiles_share_is_uninstalled_with_the_last() {
    let terminal = Terminal::new();
    let world = &terminal.0;
    for name in ["one", "other"] {
        let manifest = json!({ "dsh": { "profile": { "bundles": ["dsh-shoal"] } } });
        world.put(&format!("profiles/{name}/package.json"), &manifest.to_string());
    }
    let package = "profiles/one/node_modules/dsh-shoal/package.json";
    world.put(package, "{}");
    std::os::unix::fs::symlink("../one/node_modules", world.project.join("profiles/other/node_modules"))
        .unwrap();
    for (name, stays) in [("one", true), ("other", false)] {
        let mut uninstall = terminal.command(&["uninstall", "--profile", name]);
        uninstall.env("DSH_HOME", &world.project).env("HOME", &world.root).env_remove("XDG_DATA_HOME");
        assert!(uninstall.output().unwrap().status.success());
        assert_eq!(world.read(package).is_some(), stays);
    }
}

#[test]
fn mail_goes_both_ways_once() {
    let terminal = Terminal::new();
    let mut peer = Peer::join(&terminal, "Codex");
    for _ in 0..2 {
        terminal.run(&["send", "Codex", "main is grün", "--key", "once"]);
    }
    let result = peer.write("x", "").unwrap();
    assert_eq!(result.matches("main is grün").count(), 1, "{result}");
    assert_has(&terminal.try_run(&["send", "nobody", "hello"]).unwrap_err(), &["SESSION_NOT_FOUND"]);

    let waiting = terminal.command(&["inbox", "--wait"]).stdout(Stdio::piped()).spawn().unwrap();
    peer.call("session_send", json!({ "to": "cli", "text": "merged 文件" })).unwrap();
    assert_has(&String::from_utf8(waiting.wait_with_output().unwrap().stdout).unwrap(), &["merged 文件"]);
    assert!(!terminal.run(&["inbox"]).contains("merged"));
}

#[test]
fn two_peers_merge_their_edits_and_conflict_where_they_overlap() {
    let terminal = Terminal::new();
    let path = format!("src{}a.txt", std::path::MAIN_SEPARATOR);
    terminal.0.put(&path, "one\r\ntwo\r\nthree\r\nfour\r\nfive\r\n");
    let [mut a, mut b] = ["Ada", "Bob"].map(|name| Peer::join(&terminal, name));
    a.read(&path).unwrap();
    b.read("src/a.txt").unwrap();
    a.edit(&path, "one", "ONE").unwrap();
    assert_has(&b.edit("src/a.txt", "five", "FIVE").unwrap(), &["Ada"]);
    assert_has(&a.edit(&path, "five", "5").unwrap_err(), &["VERSION_CONFLICT"]);
    assert_eq!(terminal.0.read(&path).unwrap(), "ONE\r\ntwo\r\nthree\r\nfour\r\nFIVE\r\n");

    terminal.0.put("../secret", "outside");
    for outside in ["../secret", &text(&terminal.0.root.join("secret"))] {
        assert_has(&a.read(outside).unwrap_err(), &["PATH_NOT_ALLOWED"]);
    }
}

#[test]
fn a_peer_carries_on_with_the_next_writer() {
    let terminal = Terminal::new();
    let mut peer = Peer::join(&terminal, "Codex");
    let large = "0123456789\n".repeat(30_000);
    peer.write("x", &large).unwrap();
    terminal.run(&["stop"]);
    peer.write("y", "after").unwrap();
    assert!(terminal.0.read("x").unwrap() == large);
    assert_eq!(terminal.0.read("y").unwrap(), "after");
}

#[test]
fn the_log_names_a_change_and_restore_brings_it_back() {
    let terminal = Terminal::new();
    let mut peer = Peer::join(&terminal, "Codex");
    peer.write("src/notes.txt", "work\n").unwrap();
    let native =
        terminal.0.project.join("src").join("notes.txt").components().collect::<std::path::PathBuf>();
    for path in ["src/notes.txt", "src/../src", native.to_str().unwrap()] {
        assert_has(&terminal.run(&["log", path]), &["Codex", " src/notes.txt"]);
    }
    assert_has(&terminal.run(&["diff"]), &["+++ b/src/notes.txt", "+work"]);
    std::fs::remove_dir_all(terminal.0.project.join("src")).unwrap();
    terminal.run(&["restore", "src/notes.txt"]);
    assert_eq!(terminal.0.read("src/notes.txt").unwrap(), "work\n");
}
