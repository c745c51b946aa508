//! A change as asked for, and as worked out.

use std::fmt;

use shoal_wire::Splice;

use crate::diff::DiffsTo;
use crate::index::count_newlines;
use crate::quote::{changes, line_list};
use crate::ranges::Ranges;
use crate::rewrite::Rewrite;
use crate::text::{Text, display};

/// One more than the host's diff card shows, or it would take distant passages for one.
const CARD_CONTEXT: usize = 4;
/// Up to this size, every change to a file is on its card.
const CARD_FILE_BYTES: usize = 1 << 20;
const CARD_LINES_MAX: usize = 1_000;

#[derive(Clone, Copy, Debug)]
pub enum Change<'a> {
    Edit { old: &'a str, new: &'a str, replace_all: bool },
    Write { content: &'a Text },
    Delete,
}

/// What the wording of a result needs. It never decides the outcome.
#[derive(Clone, Copy, Debug, Default)]
pub struct Context<'a> {
    /// Ready to print.
    pub display_path: &'a str,
    /// Who else changed the file, ready to print.
    pub others: &'a str,
    /// The file may hold secrets: give line numbers, and none of its text.
    pub secret: bool,
}

pub struct Plan {
    /// On the current bytes. Empty only if there is nothing to do: creating or deleting takes one.
    pub splices: Vec<Splice>,
    pub inserted: Text,
    /// `None` for a deletion.
    pub result: Option<Text>,
    pub(crate) current: DiffsTo,
    pub(crate) rewrite: Rewrite,
    pub(crate) effect: Effect,
    /// The version since which the reader is to be told of others' changes.
    pub(crate) since: Option<Text>,
    /// Another had made the same change, or a part of it.
    pub(crate) shared: bool,
}

/// What a change teaches its author.
pub(crate) enum Effect {
    Edit {
        /// The bytes that it matched, in the version that it applies to.
        places: Ranges,
        /// The edit as the reader believes it happened, if another had already made it.
        intended: Option<Rewrite>,
    },
    Write {
        /// The content before merging, which is all that the reader knows.
        intended: Text,
    },
    Delete,
}

impl Plan {
    pub(crate) fn new(current: DiffsTo, rewrite: Rewrite, effect: Effect, since: &Text) -> Self {
        let (splices, inserted) = rewrite.for_writer();
        let since = (*since != current.text).then(|| since.clone());
        let result = Some(rewrite.after.clone());
        Self { splices, inserted, result, current, rewrite, effect, since, shared: false }
    }

    /// Creates or deletes a file, even an empty one.
    pub(crate) fn whole(before: &Text, after: &Text, effect: Effect) -> Self {
        let splices = vec![Splice { at: 0, removed: before.len(), inserted: after.len() }];
        let rewrite = Rewrite { before: before.clone(), after: after.clone(), splices };
        Self::new(DiffsTo::new(before), rewrite, effect, before)
    }

    /// Whether others' changes are involved, so that [`Self::note`] needs a true context.
    pub fn merged(&self) -> bool {
        self.since.is_some() || self.shared
    }

    /// Tells the model who else changed what.
    pub fn note(&self, cx: &Context) -> Option<String> {
        let others = cx.others;
        let mut parts = Vec::new();
        if self.shared && self.splices.is_empty() {
            parts.push(format!(
                "The same change was already there, made by {others}, so nothing was written."
            ));
        } else if self.shared {
            parts.push(format!(
                "Part of the same change was already there, made by {others}; it is there once."
            ));
        }
        let diff = self.since.as_ref().map(|since| self.current.since(since));
        if let Some(diff) = diff.filter(|diff| !diff.hunks.is_empty()) {
            let lines = line_list(diff.hunks.iter().map(|hunk| hunk.new.clone()), diff.new.len());
            let kept =
                format!("The file was also changed by {others}, at {lines} before your change. That is kept");
            parts.push(if cx.secret { format!("{kept}.") } else { format!("{kept}:\n{}", changes(&diff)) });
        }
        (!parts.is_empty()).then(|| parts.join("\n"))
    }

    /// The changed lines and their context, before and after, as the host shows text. Of a large file it has
    /// only the first passages, since the host's own diff of them has no bound.
    pub fn window(&self) -> (String, String) {
        let is_large = self.rewrite.before.len().max(self.rewrite.after.len()) > CARD_FILE_BYTES;
        let (mut bytes, mut lines) = (0, 0);
        let passages = self.rewrite.passages(CARD_CONTEXT).into_iter().take_while(|(before, after)| {
            bytes += before.len() + after.len();
            lines += count_newlines(before) + count_newlines(after);
            !is_large || (bytes <= CARD_FILE_BYTES && lines <= CARD_LINES_MAX)
        });
        passages.map(|(before, after)| (display(before), display(after))).unzip()
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plan").field("splices", &self.splices).finish_non_exhaustive()
    }
}
