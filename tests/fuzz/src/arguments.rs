//! What a model writes: the arguments of tools, and shell commands.

use shoal_core::api::mcp::Loaded;
use shoal_core::api::runtime::Failure;
use shoal_core::api::sessions::SessionKind;

use crate::samples::{ROOT, SESSION, VERSIONS};
use crate::stage::{Stage, place};

/// The calls that a refused tool must not have made.
const CHANGES: [&str; 8] = [
    "claim.take",
    "file.publish",
    "file.remove",
    "file.rename",
    "mail.send",
    "task.answer",
    "task.input",
    "task.start",
];

const REFUSAL_BYTES_MAX: usize = 4000;

/// The input is a tool's name, a space, and its arguments.
pub fn arguments(input: &[u8]) {
    let Some((tool, arguments)) = str::from_utf8(input).ok().and_then(|input| input.split_once(' ')) else {
        return;
    };
    let mut stage = Stage::new(SessionKind::Peer, &[]);
    stage.finish(stage.client.confine(ROOT.into(), None));
    run_tool(&mut stage, "read", r#"{"file_path":"a.txt"}"#).expect("the file can be read");
    let Err(Failure { code, message }) = run_tool(&mut stage, tool, arguments) else { return };
    assert!(message.len() <= REFUSAL_BYTES_MAX + 2 * arguments.len(), "{message}");
    assert!(!message.contains(|c: char| c.is_control() && !"\n\t".contains(c)), "{message:?}");
    let changed = stage.called.iter().any(|method| CHANGES.contains(&method.as_str()));
    assert!(!(changed && code.contains("INVALID")), "{message}");
}

/// As `shoal mcp` does, in either role. A peer's tools include the eight that dsh gets.
pub fn run_tool(stage: &mut Stage, tool: &str, arguments: &str) -> Result<String, Failure> {
    let client = stage.client.clone();
    let ticket = if tool.starts_with("dsh_") {
        client.delegate("token".into(), tool.into(), arguments.into())
    } else {
        let places = Vec::from_iter(client.peer_paths(tool, arguments).iter().map(|name| place(name)));
        let file = client.file_to_load(tool, &places).map(|_| Loaded::Bytes(VERSIONS[1].into()));
        client.run_for_peer(SESSION.into(), tool.into(), arguments.into(), places, file)
    };
    stage.finish(ticket);
    client.take(ticket)
}

/// The input is a script. Whatever it is, the reader gives a verdict, and objects only to git.
pub fn shell(input: &[u8]) {
    let Ok(script) = str::from_utf8(input) else { return };
    let objection = review(script);
    assert!(objection.is_empty() || objection.starts_with("`git "), "{objection}");
}

fn review(script: &str) -> String {
    let mut stage = Stage::new(SessionKind::Dsh, &[]);
    let ticket = stage.client.review_command(SESSION.into(), script.into(), ROOT.into());
    stage.finish(ticket);
    stage.client.take(ticket).expect("a command is never refused for being unreadable")
}

#[test]
fn the_sample_writer_gives_the_command_reader_something_to_object_to() {
    assert!(review("git reset --hard").contains("a.txt"));
}

#[test]
fn backticks_that_would_take_for_ever_to_parse_do_not_hide_a_command() {
    assert!(review(&format!("git reset --hard\n: '{}'", "`a` ".repeat(50))).contains("a.txt"));
    review(&format!("git {}", "`: $(".repeat(30)));
}
