//! What sessions attempted and were told, and what must therefore be so. It knows nothing of how Shoal works.

mod files;
mod mail;

use std::time::Duration;

use shoal_simulation_machine::{fail, now, trace};

pub use files::{CHECKOUT, SECTIONS, anchor, shared_path};
pub use mail::Inbox;

use crate::plan::Plan;

#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    /// Its token becomes the last line of this section of a shared file.
    Insert { file: usize, section: usize },
    /// A file that holds `content` is created, renamed or deleted.
    Arrange { from: Option<String>, to: Option<String>, content: String },
    /// A message of this length that begins with its token.
    Send { to: usize, bytes: usize },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Applied,
    NotApplied,
    Unknown,
}

#[derive(Debug)]
pub struct Attempt {
    /// No other attempt has it.
    pub token: String,
    /// `None`: an editor outside Shoal.
    pub session: Option<usize>,
    pub effect: Effect,
    pub verdict: Verdict,
    /// A person had to decide on it, so its verdict says only what they chose.
    pub was_held: bool,
    /// Its sender was told that the recipient needs no person to get it.
    pub wakes: bool,
    began: Duration,
    acknowledged: Option<Duration>,
}

impl Attempt {
    fn precedes(&self, other: &Self) -> bool {
        self.acknowledged.is_some_and(|at| at < other.began)
    }

    /// Checks how often its effect was found.
    pub fn expect(&self, found: usize, place: &str) {
        let token = &self.token;
        match (found, self.verdict) {
            (2.., _) => fail(format!("doubled: {token} is {found} times in {place}")),
            (0, Verdict::Applied) => fail(format!("lost: {token} was acknowledged, but is not in {place}")),
            (1, Verdict::NotApplied) if !self.was_held => {
                fail(format!("denied: {token} was said to have no effect, but is in {place}"))
            }
            _ => {}
        }
    }
}

/// Names an attempt.
pub type Id = usize;

pub struct Model {
    pub attempts: Vec<Attempt>,
    pub inboxes: Vec<Inbox>,
    /// Each shared file before any change.
    skeletons: Vec<String>,
}

impl Model {
    pub fn new(plan: &Plan) -> Self {
        Self {
            attempts: Vec::new(),
            inboxes: (0..plan.sessions).map(|_| Inbox::default()).collect(),
            skeletons: (0..plan.files).map(|file| files::create_shared(file, plan.large_files)).collect(),
        }
    }

    pub fn next_token(&self) -> String {
        format!("<{}>", self.attempts.len())
    }

    pub fn begin(&mut self, session: Option<usize>, effect: Effect) -> Id {
        let (token, verdict) = (self.next_token(), Verdict::Unknown);
        trace!("ATTEMPT {token}: {effect:?}");
        let (was_held, wakes, began, acknowledged) = (false, false, now(), None);
        self.attempts.push(Attempt { token, session, effect, verdict, was_held, wakes, began, acknowledged });
        self.attempts.len() - 1
    }

    fn by_token(&self, token: &str) -> Option<&Attempt> {
        self.attempts.get(token.strip_prefix('<')?.strip_suffix('>')?.parse::<usize>().ok()?)
    }

    /// A session was told this.
    pub fn conclude(&mut self, id: Id, verdict: Verdict) {
        let attempt = &mut self.attempts[id];
        trace!("VERDICT {}: {verdict:?}", attempt.token);
        match (attempt.verdict, verdict) {
            (_, Verdict::Unknown) => return,
            (Verdict::Unknown, _) => attempt.verdict = verdict,
            (earlier, _) if earlier == verdict => return,
            _ => fail(format!(
                "contradiction: {} was said both to have happened and not to have",
                attempt.token
            )),
        }
        attempt.acknowledged = (verdict == Verdict::Applied).then(now);
        match attempt.effect {
            Effect::Insert { file, .. } => self.check_shared(file),
            Effect::Arrange { .. } => self.check_arranged(),
            Effect::Send { to, .. } => self.check_inbox(to, false),
        }
    }

    /// An edit succeeded for a session that had been counting on a claim since then.
    pub fn check_exclusive(&self, id: Id, claimed_at: Duration) {
        let own = &self.attempts[id];
        let file_of = |attempt: &Attempt| match attempt.effect {
            Effect::Insert { file, .. } => attempt.session.map(|_| file),
            _ => None,
        };
        let intrudes = |other: &&Attempt| {
            other.session != own.session
                && file_of(other) == file_of(own)
                && claimed_at < other.began
                && other.precedes(own)
        };
        if let Some(other) = self.attempts.iter().find(intrudes) {
            fail(format!(
                "stale owner: {} landed under a claim that had let {} through",
                own.token, other.token
            ));
        }
    }

    pub fn check_files(&self) {
        (0..self.skeletons.len()).for_each(|file| self.check_shared(file));
        self.check_arranged();
    }
}

/// Of two that did not overlap in time, the earlier comes first.
fn check_order(sequence: &[&Attempt], place: &str) {
    for (index, first) in sequence.iter().enumerate() {
        if let Some(later) = sequence[index..].iter().find(|later| later.precedes(first)) {
            fail(format!("reordered: {} follows {} in {place}", later.token, first.token));
        }
    }
}
