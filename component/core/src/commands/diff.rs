//! `shoal diff`.

use std::path::Path;

use shoal_views::patch;
use shoal_wire::history::{Log, Side};
use shoal_wire::sessions::DescribeProject;
use shoal_wire::{Code, Refusal};

use super::paint::{Ink, paint};
use crate::api::commands::{DiffSubject, Invocation, Style};
use crate::api::runtime::Ticket;
use crate::failure::Result;
use crate::history::{Recorded, runs};
use crate::{Client, quote};

impl Client {
    pub fn diff(&self, invocation: Invocation, subject: DiffSubject, for_terminal: bool) -> Ticket {
        self.start(async move |client, _| {
            let directory = invocation.directory;
            let files = match subject {
                DiffSubject::Change(id) => vec![vec![client.read_change(id).await?]],
                DiffSubject::Session(id) => client.work_of(&id, &directory).await?.into_values().collect(),
                DiffSubject::Newest => {
                    let newest =
                        client.changes(Log { directory: directory.clone(), ..Log::default() }, 1).await?;
                    if newest.is_empty() {
                        return Err(Refusal::new(
                            Code::InvalidArgument,
                            "no change is on record in this project",
                        ));
                    }
                    vec![newest]
                }
            };
            let root = client.call(&DescribeProject { directory }).await?.reply.workspace.root;
            let mut text = String::new();
            for changes in &files {
                text += &client.patch_of(changes, &root).await?;
            }
            Ok(if for_terminal {
                text.lines().map(|line| shown(line, invocation.style)).collect()
            } else {
                text
            })
        })
    }

    /// One file's changes, newest first, as a patch that leads to the file as the newest left it.
    async fn patch_of(&self, changes: &[Recorded], root: &str) -> Result<String> {
        let newest = &changes[0].change;
        let with = self.version(newest, Side::After).await?;
        let without = self.take_out(&runs(changes), with.clone()).await?.text;
        let path = Path::new(&newest.path);
        let path = path.strip_prefix(root).or(path.strip_prefix("/")).unwrap_or(path).to_string_lossy();
        String::from_utf8(patch(without.as_ref(), with.as_ref(), &path)).map_err(|_| {
            Refusal::new(Code::FsNotText, format!("the change to {} is not text", quote::inline(&path)))
        })
    }
}

fn shown(line: &str, style: Style) -> String {
    let safe = quote::source_line(line);
    let ink = match line.as_bytes().first() {
        Some(b'+') => Ink::Good,
        Some(b'-') => Ink::Bad,
        Some(b'@') => Ink::Faint,
        Some(b' ') => return safe + "\n",
        _ => Ink::Heading,
    };
    paint(style, ink, &safe) + "\n"
}
