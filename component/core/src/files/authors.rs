//! Works out who changed a file since a session last saw it.

use shoal_wire::Hash;
use shoal_wire::files::{ChangeInfo, FileState};
use shoal_wire::sessions::Author;

use crate::quote;

const OUTSIDE: &str = "a program outside Shoal";
const NAMES_MAX: usize = 3;

/// One step of a file's past. `change` is `None` where something wrote around Shoal.
struct Step<'a> {
    change: Option<&'a ChangeInfo>,
    /// What the file held afterwards.
    after: Option<Hash>,
}

/// Newest first. It ends with whatever made the oldest version that the writer told of.
fn steps(state: &FileState) -> Vec<Step<'_>> {
    let mut steps = Vec::new();
    let mut held = state.hash;
    for change in &state.recent {
        if change.after != held {
            steps.push(Step { change: None, after: held });
        }
        steps.push(Step { change: Some(change), after: change.after });
        held = change.before;
    }
    steps.push(Step { change: None, after: held });
    steps
}

impl Step<'_> {
    fn is_by(&self, session: &str) -> bool {
        self.change.is_some_and(|change| change.author.session == session)
    }

    fn author(&self, session: &str) -> String {
        match self.change {
            Some(_) if self.is_by(session) => "one of your own earlier calls".into(),
            Some(change) => quote::author(&change.author),
            None => OUTSIDE.into(),
        }
    }
}

/// How many of the steps came after the file held `seen`. If that is not on record, all that are.
fn count_since(steps: &[Step], seen: Option<Hash>) -> usize {
    steps.iter().position(|step| step.after == seen).unwrap_or(steps.len())
}

pub fn any_outside(state: &FileState, seen: Option<Hash>) -> bool {
    let steps = steps(state);
    steps[..count_since(&steps, seen)].iter().any(|step| step.change.is_none())
}

/// Who made the newest change that is not the session's own. `None`: something outside Shoal.
pub fn latest_other(state: &FileState, session: &str) -> Option<Author> {
    Some(steps(state).into_iter().find(|step| !step.is_by(session))?.change?.author.clone())
}

/// Names those who changed the file since it held `seen`.
pub fn others(state: &FileState, seen: Option<Hash>, session: &str) -> String {
    let steps = steps(state);
    let since = count_since(&steps, seen);
    // A partial read can be newer than the change in question, which is then the latest by another.
    let latest = steps.iter().find(|step| !step.is_by(session)).filter(|_| since == 0);
    let mut names: Vec<String> = Vec::new();
    for name in steps[..since].iter().chain(latest).map(|step| step.author(session)) {
        if !names.contains(&name) {
            names.push(name);
        }
    }
    if names.len() > NAMES_MAX {
        names.truncate(NAMES_MAX);
        names.push("others".into());
    }
    names.join(" and ")
}

/// Says who deleted or renamed the file, if that happened since it held `seen`.
pub fn removal(state: &FileState, seen: Hash, session: &str) -> Option<String> {
    let steps = steps(state);
    let since = steps.iter().position(|step| step.after == Some(seen));
    // If the version that was seen is not on record, only a removal that still stands is known to be later.
    let step = steps[..since.unwrap_or(1)].iter().find(|step| step.after.is_none())?;
    Some(match step.change.and_then(|change| change.renamed_to.as_deref()) {
        Some(path) => format!("renamed to \"{}\" by {}", quote::inline(path), step.author(session)),
        None => format!("deleted by {}", step.author(session)),
    })
}
