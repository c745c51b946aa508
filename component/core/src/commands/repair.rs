//! `shoal restore` and `shoal undo`.

use std::collections::BTreeSet;

use serde::Serialize;
use shoal_wire::history::Log;
use shoal_wire::{Code, Refusal};

use super::count;
use super::paint::{Ink, json, paint};
use crate::api::commands::{Invocation, Repair, RestoreRequest, Style};
use crate::api::files::Target;
use crate::api::runtime::Ticket;
use crate::api::sessions::Call;
use crate::failure::Result;
use crate::history::{Restore, Restored, Undone, Whose, runs};
use crate::{Client, quote};

/// How many of a directory's newest changes are searched for files to restore.
const SEARCHED_CHANGES_MAX: usize = 10_000;

#[derive(Serialize)]
struct Report {
    /// The session under which the changes were made.
    session: String,
    files: Vec<FileReport>,
}

#[derive(Serialize)]
struct FileReport {
    path: String,
    change: Option<u64>,
    /// Why some or all of the work was left.
    left: Option<Refusal>,
    /// Older work is missing too.
    more: bool,
    #[serde(skip)]
    done: String,
}

impl FileReport {
    fn failed(path: String, refusal: Refusal) -> Self {
        Self { path, change: None, left: Some(refusal), more: false, done: String::new() }
    }
}

impl Report {
    fn new(call: &Call) -> Self {
        Self { session: call.session.clone(), files: Vec::new() }
    }

    fn finish(&self, invocation: &Invocation, nothing: &str) -> Repair {
        Repair {
            text: self.render(invocation, nothing),
            complete: self.files.iter().all(|file| file.left.is_none()),
        }
    }

    fn render(&self, invocation: &Invocation, nothing: &str) -> String {
        let style = invocation.style;
        if style == Style::Json {
            return json(self);
        }
        let mut text = String::new();
        for file in &self.files {
            let path = invocation.shorten(&file.path);
            if let Some(change) = file.change {
                text += &format!(
                    "{} {path}{} (change {change})\n",
                    paint(style, Ink::Good, "changed"),
                    file.done
                );
            }
            if file.more {
                text +=
                    "        Older work there was lost too. `shoal restore` of that file brings it back.\n";
            }
            if let Some(refusal) = &file.left {
                text += &format!("{}    {path}: {}\n", paint(style, Ink::Bad, "left"), refusal.cause);
            }
        }
        match self.files.iter().filter(|file| file.change.is_some()).count() {
            0 if text.is_empty() => format!("{nothing}\n"),
            0 => text,
            changed => format!(
                "{text}{} changed. To take that back: shoal undo --session {}\n",
                count(changed, "file"),
                self.session
            ),
        }
    }
}

fn target(invocation: &Invocation, path: &str) -> Target {
    Target { path: path.into(), display_path: invocation.shorten(path) }
}

impl Client {
    pub fn restore(&self, invocation: Invocation, request: RestoreRequest) -> Ticket {
        self.start(async move |client, cancel| {
            let paths = client.paths_with_history(&invocation, &request).await?;
            let (whose, asked) =
                (request.change.map_or(Whose::Latest, Whose::Change), invocation.resolve(&request.path));
            let run = async |call: &Call| {
                let mut report = Report::new(call);
                for path in paths {
                    let target = target(&invocation, &path);
                    let restore = Restore { whose, force: request.force, named: path == asked };
                    let restored =
                        async { client.file_turn(call, &target, &cancel).await?.restore(restore).await };
                    report.files.push(match restored.await {
                        Ok(Restored { source, change, more }) => {
                            let by =
                                source.author.as_ref().map(|author| format!(" by {}", quote::author(author)));
                            let done = format!(
                                ": restored the work up to change {}{}",
                                source.change.id,
                                by.unwrap_or_default()
                            );
                            FileReport { path, change, left: None, more, done }
                        }
                        Err(refusal) => FileReport::failed(path, refusal),
                    });
                }
                report
            };
            let report = client.as_person(&invocation, run).await;
            match report.files.iter().find_map(|file| file.left.clone()) {
                Some(refusal) if report.files.len() == 1 => Err(refusal),
                _ => Ok(report.finish(&invocation, "That work is all there. Nothing was changed.")),
            }
        })
    }

    async fn paths_with_history(
        &self,
        invocation: &Invocation,
        request: &RestoreRequest,
    ) -> Result<BTreeSet<String>> {
        let path = Some(invocation.resolve(&request.path));
        let log = Log { directory: invocation.directory.clone(), path, ..Log::default() };
        let changes = self.changes(log, SEARCHED_CHANGES_MAX).await?.into_iter();
        let wanted =
            changes.filter(|one| request.change.map_or(one.author.is_some(), |id| id == one.change.id));
        let paths: BTreeSet<String> = wanted.map(|one| one.change.path).collect();
        if paths.is_empty() {
            let what = request.change.map_or("no change by a session".into(), |id| format!("no change {id}"));
            let cause = format!(
                "history has {what} to {}; `shoal log` lists what it has",
                quote::inline(&request.path)
            );
            return Err(Refusal::new(Code::InvalidArgument, cause));
        }
        Ok(paths)
    }

    pub fn undo(&self, invocation: Invocation, session: String) -> Ticket {
        self.start(async move |client, cancel| {
            let work = client.work_of(&session, &invocation.directory).await?;
            let run = async |call: &Call| {
                let mut report = Report::new(call);
                for (path, changes) in work {
                    let target = target(&invocation, &path);
                    let undone =
                        async { client.file_turn(call, &target, &cancel).await?.undo(&runs(&changes)).await };
                    report.files.push(match undone.await {
                        Ok(Undone { change, overlapped }) => {
                            let overlap =
                                Refusal::new(Code::VersionConflict, "later changes overlap some of the work");
                            FileReport {
                                path,
                                change,
                                left: overlapped.then_some(overlap),
                                more: false,
                                done: String::new(),
                            }
                        }
                        Err(refusal) => FileReport::failed(path, refusal),
                    });
                }
                report
            };
            Ok(client
                .as_person(&invocation, run)
                .await
                .finish(&invocation, "None of that session's work is left to undo."))
        })
    }
}
