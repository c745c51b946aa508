//! `shoal recover`.

use shoal_wire::recovery::{self, Decide, Held, HeldFile, ListHeld};
use shoal_wire::{Code, Hash, Refusal};

use super::paint::{Ink, age, json, paint};
use crate::api::commands::{Choice, Invocation, Style};
use crate::api::runtime::Ticket;
use crate::api::sessions::Call;
use crate::failure::Result;
use crate::{Client, quote};

impl From<Choice> for recovery::Choice {
    fn from(choice: Choice) -> Self {
        match choice {
            Choice::Keep => Self::Keep,
            Choice::Before => Self::Before,
            Choice::Intended => Self::Intended,
        }
    }
}

impl Client {
    pub fn recover(&self, invocation: Invocation, path: Option<String>, choice: Option<Choice>) -> Ticket {
        self.start(async move |client, _| {
            let mut held = client.call(&ListHeld { directory: invocation.directory.clone() }).await?.reply;
            if let Some(path) = &path {
                let real = invocation.resolve(path);
                held.retain(|held| held.files.iter().any(|file| file.path == real));
                let [one] = held.as_slice() else {
                    return Err(Refusal::new(
                        Code::InvalidArgument,
                        format!("{} is not held", quote::inline(path)),
                    ));
                };
                if let Some(choice) = choice {
                    return client
                        .as_person(&invocation, async |call| client.decide(call, one, choice).await)
                        .await;
                }
            }
            Ok(match invocation.style {
                Style::Json => json(&held),
                _ if held.is_empty() => "No file is held.\n".into(),
                _ => held
                    .iter()
                    .map(|held| evidence(held, &invocation, client.clock.unix_ms()))
                    .collect::<Vec<_>>()
                    .join("\n"),
            })
        })
    }

    pub(crate) async fn decide(&self, call: &Call, held: &Held, choice: Choice) -> Result<String> {
        let done = match choice {
            Choice::Keep => "Kept what is there",
            Choice::Before => "Put back what was there before",
            Choice::Intended => "Put in place what was intended",
        };
        let decide = Decide {
            session: call.session.clone(),
            seen: held.files.clone(),
            choice: choice.into(),
            umask: self.options.umask,
        };
        let changes = self.call_as(&*self.sessions.get(&call.session)?, &decide, &[]).await?.reply;
        let changes: String = changes.iter().map(|id| format!(" (change {id})")).collect();
        Ok(format!("{done}{changes}. The hold is over.\n"))
    }
}

fn evidence(held: &Held, invocation: &Invocation, now_unix_ms: u64) -> String {
    let paths: Vec<String> = held.files.iter().map(|file| invocation.shorten(&file.path)).collect();
    let mut text = format!(
        "{}\n  A change by {} was interrupted {}: {}.\n",
        paint(invocation.style, Ink::Bad, &format!("Held: {}", paths.join(" and "))),
        quote::author(&held.author),
        age(now_unix_ms, held.at_unix_ms),
        quote::inline(&held.reason),
    );
    for (file, path) in held.files.iter().zip(&paths) {
        let (before, intended) = (content(file.before), content(file.intended));
        text += &format!("  {path}: before, {before}; intended, {intended}; now, {}.\n", present(file));
    }
    if let Some(change) = held.displaced {
        text += &format!("  It pushed aside another's save, which is kept: shoal diff {change}\n");
    }
    text + "  Decide with `shoal recover PATH` and one of --keep, --before or --intended. History keeps what is replaced.\n"
}

fn content(hash: Option<Hash>) -> String {
    hash.map_or("no file".into(), |hash| format!("content {:.8}", hash.to_string()))
}

fn present(file: &HeldFile) -> String {
    match (file.now == file.intended, file.now == file.before) {
        (true, _) => "as intended".into(),
        (false, true) => "as before".into(),
        (false, false) => content(file.now),
    }
}
