//! The measuring half of `mail.bench.ts`, which prepares all that it needs. It is native because Node takes
//! longer to start a process than `shoal send` takes to run.
//!
//! Arguments: the `shoal` and `hcom` commands, and how many sends each sender makes. It runs in a project, with
//! `SHOAL_HOME` and `HCOM_DIR` set, and prints its samples as JSON.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Barrier;
use std::time::Instant;
use std::{env, thread};

use shoal_tests::{Agent, Client, past};
use shoal_wire::mail::{Send, SendAs};
use shoal_wire::peers::{Mode, Target};

const SENDERS: usize = 8;
const TEXT: &str = "The parser's interface changed: `parse` now takes the options as its second argument.";

/// Rates are measured this often, in turn, so that all meet the same noise.
const ROUNDS: usize = 5;

/// Sends over open connections are quick, so a sample takes this many times more of them.
const OPEN_FACTOR: usize = 10;

/// Gives its time in milliseconds.
fn run(words: &[&str]) -> f64 {
    let start = Instant::now();
    let status = Command::new(words[0]).args(&words[1..]).stdin(Stdio::null()).stdout(Stdio::null()).status();
    assert!(status.expect("it starts").success(), "{words:?} failed");
    start.elapsed().as_secs_f64() * 1e3
}

/// How many a second all senders make together, when each makes `count`.
fn rate<S: std::marker::Send>(senders: &mut [S], count: usize, send: impl Fn(&mut S) + Sync) -> f64 {
    let (ready, total) = (Barrier::new(senders.len() + 1), senders.len() * count);
    let start = thread::scope(|scope| {
        for sender in senders {
            scope.spawn(|| {
                ready.wait();
                (0..count).for_each(|_| send(sender));
            });
        }
        let start = Instant::now();
        ready.wait();
        start
    });
    total as f64 / start.elapsed().as_secs_f64()
}

fn bare_database(path: &Path, schema: &str) -> rusqlite::Connection {
    let db = rusqlite::Connection::open(path).unwrap();
    db.execute_batch(&format!(
        "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
         PRAGMA fullfsync = ON; PRAGMA temp_store = MEMORY; {schema}"
    ))
    .unwrap();
    db
}

/// The best that a group commit can do for clients that each wait for their answer: one row of each a flush.
fn commit_group(db: &mut rusqlite::Connection) {
    let transaction = db.transaction().unwrap();
    for _ in 0..SENDERS {
        transaction
            .prepare_cached("INSERT INTO messages (body) VALUES (?)")
            .unwrap()
            .execute([TEXT])
            .unwrap();
    }
    transaction.commit().unwrap();
}

/// The floor for Shoal's records: the same, with the rows of a send in Shoal's tables, and no check or socket.
/// The text stands in for each JSON value, none of which is shorter.
fn commit_sends(db: &mut rusqlite::Connection) {
    let transaction = db.transaction().unwrap();
    for sender in 0..SENDERS {
        for sql in [
            "INSERT INTO messages (at, sender, recipient, project, wake, bytes, envelope, body)
             VALUES (0, ?1, 'stored', 'project', 0, length(?2), ?2, ?2)",
            "INSERT INTO events (at, project, session, kind, topic) VALUES (0, 'project', ?1, ?2, 'mail')",
            "INSERT INTO sends VALUES (?1, printf('%08d', last_insert_rowid()), zeroblob(32), ?2)",
        ] {
            transaction.prepare_cached(sql).unwrap().execute((sender.to_string(), TEXT)).unwrap();
        }
    }
    transaction.commit().unwrap();
}

fn send_over_connection(agent: &mut Agent) {
    let send = Send {
        from: SendAs::Session(agent.id.clone()),
        key: Agent::fresh_operation().call,
        to: Target { reference: "stored".into(), mode: Mode::Id },
        text: TEXT.into(),
        wake: false,
        in_reply_to: None,
        related_paths: Vec::new(),
    };
    agent.call(send).unwrap();
}

fn main() {
    let [_, shoal, hcom, count] = &env::args().collect::<Vec<_>>()[..] else { panic!("three arguments") };
    let (count, state): (usize, PathBuf) =
        (count.parse().unwrap(), env::var_os("SHOAL_HOME").unwrap().into());
    let join = |id: &str| {
        Agent::attach(Client::admitted(&state).0, Agent::attachment(id, &env::current_dir().unwrap()))
            .unwrap()
    };
    // Neither tool's recipient has a process that takes the mail.
    join("stored").hang_up();
    run(&[hcom, "start", "--as", "luna"]);
    let commands = [&[shoal, "send", "stored", TEXT][..], &[hcom, "send", "-b", "@luna", "--", TEXT]];

    let pair = |_| [commands[0], commands[1], &[shoal, "--version"]].map(run);
    let alone: Vec<_> = (0..(ROUNDS + 1) * count).map(pair).skip(count).collect();
    let together = |_| commands.map(|words| rate(&mut [(); SENDERS], count, |()| _ = run(words)));
    let together: Vec<_> = (0..ROUNDS).map(together).collect();

    let mut agents: Vec<_> = (0..SENDERS).map(|number| join(&format!("sender-{number}"))).collect();
    let table = "CREATE TABLE messages (id INTEGER PRIMARY KEY, body TEXT)";
    let mut bare = [bare_database(&state.with_file_name("bare.db"), table)];
    let mut floor = [bare_database(&state.with_file_name("floor.db"), &past::SCHEMA.concat())];
    // Until its log has wrapped, SQLite's flushes must also extend the file.
    rate(&mut bare, 5 * OPEN_FACTOR * count, commit_group);
    rate(&mut floor, OPEN_FACTOR * count, commit_sends);
    let open = |_| {
        let shoal = rate(&mut agents, OPEN_FACTOR * count, send_over_connection);
        let bare = rate(&mut bare, OPEN_FACTOR * count, commit_group);
        [shoal, SENDERS as f64 * bare, SENDERS as f64 * rate(&mut floor, OPEN_FACTOR * count, commit_sends)]
    };
    let open: Vec<_> = (0..ROUNDS).map(open).collect();
    println!("{}", serde_json::json!({ "alone": alone, "together": together, "open": open }));
}
