//! Starting, electing, refusing to start, and exiting.

use std::fs;
use std::path::Path;
use std::process::{Child, Command, Stdio};

#[cfg(unix)]
use rustix::process::Signal;
use shoal_tests::{Client, World, refused, text, writer_binary};
use shoal_wire::Code;
use shoal_wire::claims::Renew;
use shoal_wire::failpoints::{Action, AdvanceClock};
use shoal_wire::handshake::{Started, Stop};

pub fn spawn_start(state: &Path) -> Child {
    let mut command = Command::new(if cfg!(unix) { "sh".into() } else { writer_binary() });
    if cfg!(unix) {
        // The shell gives it a umask and a descriptor that it must not pass on.
        command.args(["-c", "umask 077; exec \"$0\" start 7</dev/zero"]).arg(writer_binary());
    } else {
        command.arg("start");
    }
    command.env("SHOAL_HOME", state).env("API_KEY", "secret").stdout(Stdio::piped()).spawn().unwrap()
}

pub fn finish(start: Child) -> Started {
    let output = start.wait_with_output().unwrap();
    let started: Started = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(output.status.success(), started.failure.is_none());
    started
}

#[track_caller]
pub fn assert_start_fails(state: &Path, words: &[&str]) {
    let _stop = StopOnDrop(state);
    let failure = finish(spawn_start(state)).failure.expect("it should not start");
    assert!(words.iter().all(|word| failure.contains(word)), "{failure}");
}

/// For a detached writer, which is no child of the test's.
pub struct StopOnDrop<'a>(pub &'a Path);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        if shoal_local::connect(self.0).is_ok() {
            let mut client = Client::admitted(self.0).0;
            client.call(Stop {}).unwrap();
            client.await_close();
        }
    }
}

#[test]
fn starts_at_once_give_one_writer_that_keeps_nothing_of_theirs() {
    let world = World::unstarted();
    let _stop = StopOnDrop(&world.state);
    for started in [(); 4].map(|()| spawn_start(&world.state)).map(finish) {
        assert_eq!((started.failure, &started.state_dir), (None, &text(&world.state)));
        assert!(started.reserved.contains(&started.state_dir));
    }
    let welcome = Client::admitted(&world.state).1;
    assert_eq!(welcome.epoch, 1);
    #[cfg(target_os = "linux")]
    assert_nothing_inherited(&world, welcome.pid);
}

#[cfg(target_os = "linux")]
fn assert_nothing_inherited(world: &World, writer: u32) {
    use crate::parity::mode;
    let process = Path::new("/proc").join(writer.to_string());
    assert_eq!(fs::read(process.join("environ")).unwrap(), b"");
    assert_eq!(fs::read_link(process.join("cwd")).unwrap(), Path::new("/"));
    let mut open =
        fs::read_dir(process.join("fd")).unwrap().filter_map(|entry| fs::read_link(entry.ok()?.path()).ok());
    assert!(open.all(|target| target != Path::new("/dev/zero")));
    world.agent("a").write("x", "");
    assert_eq!(mode(&world.project.join("x")), 0o644);
    assert_eq!([&world.state, &world.state.join("writer.lock")].map(|path| mode(path)), [0o700, 0o200]);
}

#[test]
fn a_start_waits_for_a_writer_that_is_finishing_its_work() {
    let mut world = World::started();
    let (mut a, mut control) = (world.agent("a"), world.client());
    world.arm("wait_for_turn", Action::Pause);
    world.put("x", "theirs");
    world.arm("keep_turn", Action::Last(60_000));
    // B keeps the turn, so A's write is accepted but unfinished when the stop comes.
    let mut b = world.agent("b");
    b.try_write("x", None, "stale").unwrap();
    let publish = a.replacement("x", Some("theirs"), "accepted");
    let sent = a.send(publish, b"accepted");
    world.await_pause("wait_for_turn");
    control.call(Stop {}).unwrap();
    refused(a.call(Renew { session: "a".into() }), Code::CoordinatorUnavailable);

    let start = spawn_start(&world.state);
    b.hang_up();
    crate::committed(a.receive(sent).map(|(publication, _)| publication));
    assert!(world.await_exit().success());
    let _stop = StopOnDrop(&world.state);
    assert_eq!(finish(start).failure, None);
    assert_eq!(Client::admitted(&world.state).1.epoch, 2);
    assert_eq!(world.agent("a").changes("x").len(), 1);
}

#[cfg(unix)] // It sends signals.
#[test]
fn a_suspended_writer_is_never_displaced() {
    let world = World::started();
    let mut a = world.agent("a");
    world.signal(Signal::STOP);
    let newcomer = world.serve_command(&[("patience", Action::Last(100))]).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&newcomer.stdout), "\"lost_election\"\n");
    let start = spawn_start(&world.state);
    world.signal(Signal::CONT);
    assert_eq!(finish(start).failure, None);
    a.write("x", "the same writer");
    assert_eq!(Client::admitted(&world.state).1.epoch, 1);
}

#[cfg(unix)] // It sends signals.
#[test]
fn sigterm_ends_the_writer_cleanly() {
    let mut world = World::started();
    world.agent("a").write("x", "kept");
    world.signal(Signal::TERM);
    assert!(world.await_exit().success());
    assert!(!world.state.join("shoal.db-wal").exists());
}

#[test]
fn on_demand_it_exits_when_idle_but_never_under_a_client() {
    let mut world = World::unstarted();
    let mut serve = world.serve_command(&[]);
    serve.arg("--on-demand").arg(&world.state);
    world.launch(serve);
    let mut client = world.client();
    client.call(AdvanceClock { monotonic_ms: 3_600_000, wall_ms: 0 }).unwrap();
    client.call(AdvanceClock { monotonic_ms: 0, wall_ms: 0 }).expect("a client keeps it alive");
    world.arm("idle", Action::Last(0));
    client.hang_up();
    assert!(world.await_exit().success());
}

#[cfg(unix)] // It sets modes.
#[test]
fn an_unsafe_state_directory_is_refused_and_left_as_it_is() {
    use crate::parity::{chmod, mode};
    use std::os::unix::fs::{chown, symlink};
    let world = World::unstarted();
    world.configure("");
    chmod(&world.state, 0o755);
    assert_start_fails(&world.state, &["mode 755", "chmod 700"]);
    assert_eq!(mode(&world.state), 0o755);
    chmod(&world.state, 0o700);

    symlink(&world.state, world.root.join("link")).unwrap();
    assert_start_fails(&world.root.join("link/"), &["symbolic link", "SHOAL_HOME"]);
    match chown(&world.state, Some(12345), None) {
        Ok(()) => assert_start_fails(&world.state, &["user 12345", "chown"]),
        Err(_) => crate::not_run("the case of another owner needs root"),
    }
    assert_eq!(fs::read_dir(&world.state).unwrap().count(), 1);
}

#[test]
fn a_bad_setting_is_refused_by_name() {
    let mut world = World::unstarted();
    for setting in
        ["lease_tll_ms = 5", "history_days = 0", "wake_budget = \"many\"", "communication_policy = \"all\""]
    {
        world.configure(&format!("# Settings\n{setting}\n"));
        assert_start_fails(&world.state, &["config.toml", setting]);
    }
    world.configure("# Pasted\r\nwake_budget =\u{a0}3\r\n");
    assert_start_fails(&world.state, &["line 2", r"wake_budget =\u{a0}3"]);
    fs::write(world.state.join("config.toml"), b"\xff\xfe#\0").unwrap();
    assert_start_fails(&world.state, &["config.toml", "save it as UTF-8"]);
    world.configure(
        "\u{feff}communication_policy = 'explicit_only'\r\nwake_budget = 0\nlease_ttl_ms = 500\nmessage_limit_bytes = 10\n\
         mailbox_limit_bytes = 100\nhistory_days = 1\nhistory_limit_bytes = 1_000_000",
    );
    world.start();
}

#[test]
fn a_damaged_newer_or_rolled_back_database_is_refused_untouched() {
    let mut world = World::started();
    let database = world.state.join("shoal.db");
    world.agent("a").write("x", "one");
    world.stop();
    let older = fs::read(&database).unwrap();
    world.start();
    world.stop();
    let good = fs::read(&database).unwrap();
    rusqlite::Connection::open(&database).unwrap().pragma_update(None, "user_version", 999).unwrap();
    let newer = fs::read(&database).unwrap();
    let mut torn = good.clone();
    torn[3 * 4096..6 * 4096].fill(0xA5);

    let cases = [
        (older, "rolled back"),
        (Vec::new(), "rolled back"),
        (newer, "version is 999"),
        (torn, "nothing was changed"),
        (vec![b'x'; 8192], "not a database"),
    ];
    for (bytes, diagnosis) in cases {
        fs::write(&database, &bytes).unwrap();
        assert_start_fails(&world.state, &["shoal.db", diagnosis]);
        assert!(fs::read(&database).unwrap() == bytes, "{diagnosis}");
    }
    fs::write(&database, good).unwrap();
    world.start();
    assert_eq!(world.agent("a").changes("x").len(), 1);
}

#[test]
fn long_paths_with_spaces_and_other_scripts_work() {
    let mut world = World::unstarted();
    let deep = world.root.join("naïve 目录 ".repeat(8).trim_end()).join("d".repeat(120));
    (world.state, world.project) = (deep.join("state"), deep.join("pro ject"));
    world.put("é x.txt", "old");
    let _stop = StopOnDrop(&world.state);
    assert_eq!(finish(spawn_start(&world.state)).failure, None);
    world.agent("a").write("é x.txt", "new");
    assert_eq!(world.read("é x.txt").unwrap(), "new");
}
