//! Holds back a git command that would take other sessions' work. It reads only the command's text.

use std::collections::BTreeMap;
use std::path::Path;

use shoal_wire::play::{InPlay, ListPlay};

use super::git::{Effect, Sweep};
use super::script::{git_commands, mentions_git};
use crate::api::runtime::Ticket;
use crate::sessions::Session;
use crate::{Client, quote};

impl Client {
    pub fn needs_review(&self, command: &str) -> bool {
        mentions_git(command)
    }

    pub fn review_command(&self, session: String, command: String, directory: String) -> Ticket {
        self.start(async move |client, _| {
            let session = client.sessions.get(&session)?;
            let sweeps: Vec<Sweep> =
                git_commands(&command, Path::new(&directory)).iter().filter_map(Sweep::of).collect();
            if sweeps.is_empty() {
                return Ok(String::new());
            }
            let asking = session.clone();
            let list = ListPlay { session: session.info.id.clone() };
            let listing = client.briefly(async move |client| client.ask_as(&asking, &list).await).await;
            // The shell goes on without a writer.
            let files = listing.and_then(Result::ok).map(|answer| answer.reply).unwrap_or_default();
            Ok(sweeps.iter().find_map(|sweep| objection(&session, sweep, &files)).unwrap_or_default())
        })
    }
}

fn objection(session: &Session, sweep: &Sweep, files: &[InPlay]) -> Option<String> {
    let root = session.workspace()?.root;
    let mut by_author: BTreeMap<&str, Vec<&InPlay>> = BTreeMap::new();
    for file in files.iter().filter(|file| sweep.takes(file, Path::new(&root))) {
        by_author.entry(&file.work.author.session).or_default().push(file);
    }
    let first = quote::inline(by_author.keys().next()?);
    let work = by_author.values().map(|files| {
        let paths = quote::list(files.iter().map(|file| session.shorten(&file.path)), ", ");
        format!("{} in {paths}", quote::author(&files[0].work.author))
    });
    let (verb, limited) = match sweep.effect {
        Effect::Discard => ("discard uncommitted", "`git restore -- PATH` or `git stash push -- PATH`"),
        Effect::Commit => ("commit unfinished", "`git add -- PATH` and `git commit -- PATH`"),
    };
    Some(format!(
        "`{}` would {verb} work of {}. Limit it to your own files, with {limited}. If that work may go, the person \
         can run `shoal release --session {first}`.",
        sweep.name,
        quote::list(work, "; ")
    ))
}
