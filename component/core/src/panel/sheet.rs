//! Diffs and messages, cut to what a page can hold.

use shoal_views::{Text, patch};
use shoal_wire::Hash;
use shoal_wire::history::Side;
use shoal_wire::mail::{ReadMail, TEXT_BYTES_MAX};
use shoal_wire::peers::Viewer;
use shoal_wire::sessions::DescribeProject;

use super::change_id;
use crate::api::panel::{Caveat, Detail, Fate, FileDiff, Sheet};
use crate::api::runtime::Ticket;
use crate::failure::Result;
use crate::history::Rehearsal;
use crate::{Client, quote};

const FILES_MAX: usize = 200;
const LINES_MAX: usize = 2_000;
const LINE_CHARS_MAX: usize = 1_000;

/// The host's event loop waits while a diff is worked out.
const COMPARED_BYTES_MAX: usize = 8 << 20;

pub struct Draft {
    root: String,
    sheet: Sheet,
    lines: usize,
    /// Names every file's two versions, shown or not.
    versions: String,
}

fn shown(line: &str) -> String {
    let cut = line.char_indices().nth(LINE_CHARS_MAX).map_or(line.len(), |(at, _)| at);
    let safe = quote::source_line(&line[..cut]);
    if cut < line.len() { safe + "…" } else { safe }
}

impl Draft {
    pub fn add(&mut self, path: &str, step: Result<Rehearsal>, caveat: Option<Caveat>) -> Fate {
        let mut problem = step.as_ref().err().map(|refusal| refusal.cause.clone());
        let Rehearsal { now, then } = step.unwrap_or_default();
        let hash =
            |text: &Option<Text>| text.as_ref().map(|text| text.hash().to_string()).unwrap_or_default();
        self.versions += &format!("{path}\0{}\0{}\0", hash(&now), hash(&then));
        let fate = match (&now, &then) {
            _ if now == then => Fate::Unchanged,
            (None, _) => Fate::Created,
            (_, None) => Fate::Deleted,
            _ => Fate::Changed,
        };
        if self.sheet.files.len() == FILES_MAX {
            self.sheet.files_omitted += 1;
            return fate;
        }
        let bytes: usize = now.iter().chain(&then).map(|text| text.as_bytes().len()).sum();
        let patch = if bytes > COMPARED_BYTES_MAX {
            problem = Some("It is too large to show here.".into());
            Vec::new()
        } else {
            patch(now.as_ref(), then.as_ref(), "")
        };
        let patch = String::from_utf8_lossy(&patch);
        let mut hunks = patch.lines().skip_while(|line| !line.starts_with("@@"));
        let lines = Vec::from_iter(hunks.by_ref().take(LINES_MAX - self.lines).map(shown));
        self.lines += lines.len();
        let (path, lines_omitted) = (quote::path_from(&self.root, path), hunks.count() as u32);
        self.sheet.files.push(FileDiff { path, fate, lines, lines_omitted, caveat, problem });
        fate
    }

    pub fn finish(self, sealed: bool) -> Sheet {
        Sheet { seal: sealed.then(|| Hash::of(self.versions.as_bytes()).to_string()), ..self.sheet }
    }
}

fn blank() -> Sheet {
    Sheet { text: None, files: Vec::new(), files_omitted: 0, seal: None }
}

impl Client {
    pub(super) async fn draft(&self, directory: &str) -> Result<Draft> {
        let root = self.call(&DescribeProject { directory: directory.into() }).await?.reply.workspace.root;
        Ok(Draft { root, sheet: blank(), lines: 0, versions: String::new() })
    }

    pub fn describe_detail(&self, directory: String, detail: Detail) -> Ticket {
        self.start(async move |client, _| match detail {
            Detail::Message(message) => {
                let viewer = Viewer::Person(directory);
                let read = ReadMail { viewer, message, start: 0, text_bytes: TEXT_BYTES_MAX, offer: false };
                Ok(Sheet { text: Some(client.call(&read).await?.reply.text), ..blank() })
            }
            Detail::Change(id) => {
                let change = client.read_change(change_id(&id)?).await?.change;
                let now = client.version(&change, Side::Before).await?;
                let then = client.version(&change, Side::After).await?;
                let mut draft = client.draft(&directory).await?;
                draft.add(&change.path, Ok(Rehearsal { now, then }), None);
                Ok(draft.finish(false))
            }
        })
    }
}
