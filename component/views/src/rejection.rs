//! Why a change was not made, in words that a model can act on.

use shoal_wire::Code;
use shoal_wire::limits::FILE_BYTES_MAX;

use crate::lines::Lines;
use crate::quote::{excerpt, line_list};
use crate::ranges::Ranges;
use crate::{Context, LINES_MAX, Span, Text};

#[derive(Clone, Debug)]
pub struct Rejection {
    pub code: Code,
    /// What happened, the current text, and what to do next.
    pub text: String,
    pub(crate) lesson: Lesson,
}

/// What a model knows once it has read a rejection.
#[derive(Clone, Debug)]
pub(crate) enum Lesson {
    Nothing,
    Absent,
    /// It has to start afresh.
    Outgrown,
    /// These bytes of this version.
    Quoted(Text, Ranges),
}

/// How a change clashes with another's.
#[derive(Clone, Copy)]
pub(crate) enum Clash {
    EditedPlace,
    EditedMatches,
    EditDoubles,
    WrittenPlace,
    WriteDoubles,
    TakesBack,
    Unseen,
}

impl Clash {
    /// The tool's verb, the cause, and the next step.
    fn wording(self, others: &str) -> (&'static str, String, &'static str) {
        let edit = "Edit against the current text.";
        let write = "Use edit against the current text, or read the whole file again before you write it.";
        let place =
            || format!("the same place has changed since you saw it; the file was changed by {others}");
        let doubles = || format!("lines that you add were just added by {others}");
        match self {
            Self::EditedPlace => ("edit", place(), edit),
            Self::EditedMatches => {
                ("edit", format!("the places that match old_string were changed by {others}"), edit)
            }
            Self::EditDoubles => ("edit", doubles(), "Leave them out, or edit again if you want them twice."),
            Self::WrittenPlace => ("write", place(), write),
            Self::WriteDoubles => ("write", doubles(), write),
            Self::TakesBack => (
                "write",
                format!("your content would take back a change made by {others}"),
                "Keep that change in your content. If you mean to take it back, use edit.",
            ),
            Self::Unseen => (
                "delete",
                format!("it holds a change by {others} that you have not seen"),
                "Delete it again if that change should go too.",
            ),
        }
    }
}

impl Rejection {
    pub(crate) fn new(code: Code, text: String) -> Self {
        Self { code, text, lesson: Lesson::Nothing }
    }

    pub(crate) fn cannot(code: Code, verb: &str, cause: &str, cx: &Context) -> Self {
        Self::new(code, format!("cannot {verb} \"{}\": {cause}", cx.display_path))
    }

    pub(crate) fn unread(cx: &Context) -> Self {
        Self::cannot(Code::FsNotObserved, "modify", "file has not been read — read the file, then retry", cx)
    }

    pub(crate) fn not_found(verb: &str, cx: &Context) -> Self {
        Self { lesson: Lesson::Absent, ..Self::cannot(Code::FsNotFound, verb, "not found", cx) }
    }

    pub(crate) fn deleted(cx: &Context) -> Self {
        let cause = format!(
            "it was deleted or renamed by {} since you read it. Write it again only if it should exist.",
            cx.others
        );
        Self { lesson: Lesson::Absent, ..Self::cannot(Code::VersionConflict, "write", &cause, cx) }
    }

    pub(crate) fn too_long(verb: &str, cx: &Context) -> Self {
        let cause = format!(
            "it was changed by {} since you first read it, and nothing is merged past {LINES_MAX} lines — read it again, \
             then retry",
            cx.others
        );
        Self { lesson: Lesson::Outgrown, ..Self::cannot(Code::ReadRequired, verb, &cause, cx) }
    }

    pub(crate) fn check_size(bytes: usize, verb: &str, cx: &Context) -> Result<(), Self> {
        if bytes <= FILE_BYTES_MAX {
            return Ok(());
        }
        let cause = format!("the file would be larger than the limit of {} MiB", FILE_BYTES_MAX >> 20);
        Err(Self::cannot(Code::PayloadTooLarge, verb, &cause, cx))
    }

    /// A conflict that shows the `wanted` lines of the current version, the most important first.
    pub(crate) fn conflict(clash: Clash, current: &Lines, wanted: &[Span], cx: &Context) -> Self {
        let (verb, cause, next) = clash.wording(cx.others);
        let mut text = format!("{cause}. Nothing was changed.");
        let mut lesson = Lesson::Nothing;
        if current.len() == 0 {
            text += " The file is now empty: read it again.";
        } else if cx.secret {
            let lines = line_list(wanted.iter().cloned(), current.len());
            text += &format!(" Git ignores this file, so its text is not shown: read around {lines}. {next}");
        } else {
            let quote = excerpt(current, wanted);
            text += &format!(" The file now reads:\n{}\n", quote.text);
            if !quote.omitted.is_empty() {
                text += &format!(
                    "Not shown, so read first: {}. ",
                    line_list(quote.omitted.iter(), current.len())
                );
            }
            text += next;
            let windows = quote.shown.iter().map(|lines| current.bytes(&lines)).collect();
            lesson = Lesson::Quoted(current.text.clone(), windows);
        }
        Self { lesson, ..Self::cannot(Code::VersionConflict, verb, &text, cx) }
    }
}
