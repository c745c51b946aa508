//! A task's status, from its transcript and what the host knows besides.

use shoal_wire::delegation::Status;
use shoal_wire::{Code, Refusal};

use super::transcript::{PERSON, Transcript};
use crate::api::hosting::{Sight, TurnOutcome};
use crate::failure::Result;
use crate::quote;

/// A status, and the error that goes with it.
pub type Verdict = (Status, Option<String>);

const TASK_SOURCE: &str = "shoal-task";

/// What the log cannot tell.
#[derive(Clone, Copy, Default)]
pub struct Circumstances {
    /// This very run put the task in the inbox, and has watched ever since.
    pub witnessed: bool,
    pub stopping: bool,
    /// A stop found work to stop.
    pub halted: bool,
    /// Some of the task's input was taken out of the inbox.
    pub withdrawn: bool,
    /// Some is still there.
    pub input_waits: bool,
    /// Subagents were at work when the last host died.
    pub subagents_lost: bool,
}

pub fn is_busy(sight: &Sight) -> bool {
    sight.running
        || sight.subagents
        || sight.inbox.iter().any(|input| [PERSON, TASK_SOURCE].contains(&&*input.source))
}

pub fn check_permissions(Sight { sandbox, approval, .. }: &Sight) -> Result<()> {
    if matches!(&**sandbox, "workspace-write" | "read-only") && approval == "ask" {
        return Ok(());
    }
    let cause = format!(
        "a delegated session must be confined to its workspace and ask the person, but this one has the sandbox \
         {sandbox} and the approval policy {approval}"
    );
    Err(Refusal::new(Code::UnsafeSessionPermissions, cause))
}

fn unknown(why: &str) -> Verdict {
    (Status::Unknown, Some(format!("{why}. It is not sent again; cancel it to free the workspace.")))
}

fn doubt(transcript: &Transcript, known: Circumstances) -> Option<Verdict> {
    if !transcript.consumed && !known.witnessed {
        Some(unknown("dsh's log does not show that the model got the task"))
    } else {
        transcript.broken_off.then(|| unknown("A later turn began and never ended"))
    }
}

/// For a session in which something still works.
pub fn while_working(transcript: &Transcript, known: Circumstances) -> Verdict {
    doubt(transcript, known).unwrap_or((Status::Running, None))
}

/// For a session in which nothing works any more.
pub fn at_rest(transcript: &Transcript, known: Circumstances) -> Verdict {
    let verdict = match (doubt(transcript, known), &transcript.end) {
        _ if known.withdrawn && !transcript.consumed => {
            (Status::Cancelled, Some("It was withdrawn unread.".into()))
        }
        (Some(doubt), _) => doubt,
        _ if known.input_waits && !transcript.consumed => {
            unknown("The task waits unread in a stopped session")
        }
        (None, Some(end)) if end.reason != "completed" => after(end),
        _ if !transcript.consumed => {
            (Status::Cancelled, Some("It was taken out of the inbox unread.".into()))
        }
        (None, None) => unknown("dsh's log shows no end of the task's turn"),
        _ if known.input_waits => unknown("The task's extra input waits unread in a stopped session"),
        _ if known.subagents_lost => unknown("dsh stopped while the task's subagents were at work"),
        _ => (Status::Completed, None),
    };
    let was_done = verdict.0 == Status::Completed && !known.halted && !known.withdrawn;
    if known.stopping && !was_done { (Status::Cancelled, None) } else { verdict }
}

fn after(end: &TurnOutcome) -> Verdict {
    let detail =
        end.detail.as_deref().map(|detail| format!(": {:.2000}", quote::inline(detail))).unwrap_or_default();
    match &*end.reason {
        _ if end.is_stop_by_person() => (Status::Cancelled, None),
        "interrupted" => (Status::Failed, Some("dsh stopped in the middle of the turn.".into())),
        "error" => (Status::Failed, Some(format!("The turn failed{detail}"))),
        "aborted" => (Status::Failed, Some(format!("The turn was aborted{detail}"))),
        reason => {
            (Status::Blocked, Some(format!("The turn ended early ({}){detail}", quote::inline(reason))))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::hosting::{LogEntry, LogEvent, Message};

    const LIVE: Circumstances = Circumstances {
        witnessed: true,
        stopping: false,
        halted: false,
        withdrawn: false,
        input_waits: false,
        subagents_lost: false,
    };
    const RECOVERED: Circumstances = Circumstances { witnessed: false, ..LIVE };

    /// `(` starts a turn, `<x` consumes a message whose id and source are x, `)x` ends it, and all else is said.
    fn read(log: &str) -> Transcript {
        let mut transcript = Transcript::new("run".into());
        for (seq, word) in (0..).zip(log.split(' ')) {
            let event = match (word.strip_prefix('<'), word.strip_prefix(')')) {
                _ if word == "(" => LogEvent::TurnStarted,
                (Some(name), _) => LogEvent::Consumed(Message { id: name.into(), source: name.into() }),
                (_, Some(end)) => {
                    let mut parts = end.split(':').map(String::from);
                    LogEvent::TurnEnded(TurnOutcome { reason: parts.next().unwrap(), detail: parts.next() })
                }
                _ => LogEvent::Said(word.into()),
            };
            transcript.read(LogEntry { seq, event });
        }
        transcript
    }

    #[track_caller]
    fn check(log: &str, known: Circumstances, status: Status, text: &str) {
        let transcript = read(log);
        assert_eq!((at_rest(&transcript, known).0, &*transcript.text), (status, text), "{log}");
    }

    #[test]
    fn the_end_of_the_turn_decides_the_status_and_partial_text_is_kept() {
        for (end, status) in [
            ("completed", Status::Completed),
            ("error:boom", Status::Failed),
            ("aborted:disposed", Status::Failed),
            ("interrupted", Status::Failed),
            ("aborted:user", Status::Cancelled),
            ("blocked", Status::Blocked),
            ("max-tokens", Status::Blocked),
        ] {
            check(&format!("( <run part ){end}"), LIVE, status, "part");
        }
        check("( )blocked", LIVE, Status::Blocked, "");
    }

    #[test]
    fn a_task_without_a_recorded_end_is_never_completed() {
        check("( <run one", RECOVERED, Status::Unknown, "one");
        check("( <run one )completed ( )interrupted", RECOVERED, Status::Unknown, "one");
        check(
            "( <run one )completed ( <subagent-settled two )interrupted",
            RECOVERED,
            Status::Unknown,
            "one\n\ntwo",
        );
        check(
            "( <run one )completed",
            Circumstances { subagents_lost: true, ..RECOVERED },
            Status::Unknown,
            "one",
        );
        check(
            "( <run one )completed",
            Circumstances { input_waits: true, ..RECOVERED },
            Status::Unknown,
            "one",
        );
        check("( <run one )completed", RECOVERED, Status::Completed, "one");
    }

    #[test]
    fn only_turns_that_the_task_caused_give_its_text() {
        check("( <user theirs )completed", RECOVERED, Status::Unknown, "");
        check("( <user theirs )completed ( <run ours )completed", RECOVERED, Status::Completed, "ours");
        check(
            "( <run a <user b )completed ( <run.input c )completed",
            LIVE,
            Status::Completed,
            "a\n\nb\n\nc",
        );
        for later in [
            "<user theirs",
            "<shoal-mail theirs",
            "<subagent-settled <user theirs",
            "<user theirs <run.input theirs",
            "<user theirs )completed ( <subagent-settled theirs",
        ] {
            check(&format!("( <run ours )completed ( {later} )error"), LIVE, Status::Completed, "ours");
        }
    }

    #[test]
    fn a_result_keeps_its_last_sixty_thousand_characters() {
        let exact = "文".repeat(60_000);
        assert!(!read(&format!("( <run {exact}")).truncated);
        let cut = read(&format!("( <run first {exact}"));
        assert!(cut.truncated && cut.text == exact);
    }
}
