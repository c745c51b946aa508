//! Reads a session's log for one task: which turns are the task's, what they said and how they ended.
//!
//! A turn is the task's if it consumed the task's message. A later one is too if it was started by the task's
//! extra input, or by work that the task left running, and not by the person.

use crate::api::hosting::{LogEntry, LogEvent, Message, TurnOutcome};

const TEXT_CHARS_MAX: usize = 60_000;

pub const PERSON: &str = "user";

/// The sources by which dsh brings a session back to work that it began.
const FOLLOW_UPS: [&str; 4] = ["subagent-settled", "agent-message", "tool-jobs", "goal"];

#[derive(Default)]
pub struct Transcript {
    run_id: String,
    turn: Option<Turn>,
    /// The person has had a turn, so what follows up may be theirs.
    shared: bool,
    /// The person stopped the task, or its host died: no later turn is the task's.
    closed: bool,
    /// The model was given the task.
    pub consumed: bool,
    /// How the task's last turn ended. Before it is consumed: the turn that took it and never showed it.
    pub end: Option<TurnOutcome>,
    /// A turn after the task's first began and never ended.
    pub broken_off: bool,
    pub text: String,
    pub truncated: bool,
    pub last_seq: Option<u64>,
}

#[derive(Default)]
struct Turn {
    has_messages: bool,
    has_task: bool,
    follows_up: bool,
    by_person: bool,
    answered: bool,
}

impl Turn {
    fn is_own(&self) -> bool {
        self.has_task || (self.follows_up && !self.by_person)
    }
}

impl TurnOutcome {
    pub fn is_stop_by_person(&self) -> bool {
        self.reason == "aborted" && self.detail.as_deref() == Some(PERSON)
    }
}

impl Transcript {
    pub fn new(run_id: String) -> Self {
        Self { run_id, ..Self::default() }
    }

    /// The task's own message, or extra input for it.
    pub fn owns(&self, message: &Message) -> bool {
        message.id.starts_with(&self.run_id)
    }

    pub fn in_own_turn(&self) -> bool {
        self.turn.as_ref().is_some_and(Turn::is_own)
    }

    /// A turn that has yet to consume anything is neither.
    pub fn in_foreign_turn(&self) -> bool {
        self.turn.as_ref().is_some_and(|turn| !turn.is_own() && (turn.by_person || turn.answered))
    }

    pub fn read(&mut self, LogEntry { seq, event }: LogEntry) {
        let was_own = self.in_own_turn();
        match event {
            LogEvent::TurnStarted => self.turn = Some(Turn::default()),
            LogEvent::Consumed(message) => self.consume(&message),
            LogEvent::Said(text) => {
                self.turn.iter_mut().for_each(|turn| turn.answered = true);
                if was_own {
                    self.append(&text);
                }
            }
            LogEvent::TurnEnded(outcome) => self.end_turn(outcome),
        }
        if was_own || self.in_own_turn() {
            self.last_seq = Some(seq);
        }
    }

    fn consume(&mut self, message: &Message) {
        let follows_up = self.owns(message) || (!self.shared && FOLLOW_UPS.contains(&&*message.source));
        let Some(turn) = &mut self.turn else { return };
        turn.has_messages = true;
        if message.id == self.run_id {
            (turn.has_task, self.consumed, self.shared, self.end) = (true, true, false, None);
        } else if !turn.answered {
            turn.by_person |= message.source == PERSON;
            turn.follows_up |= follows_up && self.consumed && !self.closed;
        }
    }

    fn end_turn(&mut self, outcome: TurnOutcome) {
        let Some(turn) = self.turn.take() else { return };
        let interrupted = outcome.reason == "interrupted";
        self.broken_off |= interrupted && self.consumed && !turn.has_task;
        self.closed |= self.consumed && (interrupted || (turn.is_own() && outcome.is_stop_by_person()));
        self.shared |= turn.by_person && !turn.is_own();
        if turn.is_own() || (!self.consumed && !turn.has_messages && outcome.reason != "completed") {
            self.end = Some(outcome);
        }
    }

    fn append(&mut self, text: &str) {
        if !self.text.is_empty() && !text.is_empty() {
            self.text.push_str("\n\n");
        }
        self.text.push_str(text);
        if let Some((start @ 1.., _)) = self.text.char_indices().nth_back(TEXT_CHARS_MAX - 1) {
            self.text.drain(..start);
            self.truncated = true;
        }
    }
}
