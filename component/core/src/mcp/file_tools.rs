//! `read`, `write` and `edit` for a peer, with the arguments and limits that they have in dsh.

use std::fmt::Write as _;

use serde::Deserialize;
use shoal_views::{Change, Context, Text, Views};
use shoal_wire::limits::FILE_BYTES_MAX;
use shoal_wire::{Code, Refusal};

use crate::api::files::{Basis, Target};
use crate::api::mcp::Loaded;
use crate::api::sessions::Call;
use crate::api::tools::Tool;
use crate::failure::Result;
use crate::runtime::Cancel;
use crate::tools::{invalid, parse};
use crate::{Client, quote};

const WINDOW_LINES_MAX: usize = 2_000;
const WINDOW_BYTES_MAX: usize = 50 << 10;
const LINE_CHARS_MAX: usize = 2_000;
const PATH_BYTES_MAX: usize = 4_096;

const TOOLS: [[&str; 3]; 3] = [
    [
        "read",
        "Read a text file, with line numbers: up to limit lines (2000 at most) from line offset. Read a file \
         before you change it.",
        r#"{"type":"object","properties":{"file_path":{"type":"string"},"offset":{"type":"integer"},"limit":{"type":"integer"}},"required":["file_path"]}"#,
    ],
    [
        "write",
        "Create a file, or replace one that you have read whole. Others' changes since then are merged in.",
        r#"{"type":"object","properties":{"file_path":{"type":"string"},"content":{"type":"string"}},"required":["file_path","content"]}"#,
    ],
    [
        "edit",
        "Replace exact text in a file that you have read. old_string must be unique unless replace_all is true. \
         Others' changes elsewhere in the file are kept.",
        r#"{"type":"object","properties":{"file_path":{"type":"string"},"old_string":{"type":"string"},"new_string":{"type":"string"},"replace_all":{"type":"boolean"}},"required":["file_path","old_string","new_string"]}"#,
    ],
];

pub fn catalog() -> [Tool; 3] {
    TOOLS.map(|tool| tool.map(String::from)).map(|[name, description, parameters]| Tool {
        name,
        description,
        parameters,
    })
}

pub enum FileTool {
    Read(Read),
    Write(Write),
    Edit(Edit),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Read {
    file_path: String,
    offset: Option<usize>,
    limit: Option<usize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Write {
    file_path: String,
    content: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Edit {
    file_path: String,
    old_string: String,
    new_string: String,
    #[serde(default)]
    replace_all: bool,
}

impl FileTool {
    /// `None` for any other tool.
    pub fn parse(tool: &str, arguments: &str) -> Option<Result<Self>> {
        let parsed = match tool {
            "read" => parse(arguments).map(Self::Read),
            "write" => parse(arguments).map(Self::Write),
            "edit" => parse(arguments).map(Self::Edit),
            _ => return None,
        };
        Some(parsed.and_then(Self::checked))
    }

    fn checked(self) -> Result<Self> {
        match &self {
            _ if !(1..=PATH_BYTES_MAX).contains(&self.path().len()) => {
                Err(invalid("file_path is empty or too long"))
            }
            Self::Read(Read { offset: Some(0), .. }) => Err(invalid("offset counts lines from 1")),
            Self::Read(Read { limit: Some(limit), .. }) if !(1..=WINDOW_LINES_MAX).contains(limit) => {
                Err(invalid(format!("limit takes 1 to {WINDOW_LINES_MAX}")))
            }
            Self::Write(write) if write.content.len() > FILE_BYTES_MAX => Err(too_large("the content")),
            Self::Edit(edit) if edit.old_string.is_empty() || edit.old_string == edit.new_string => {
                Err(invalid("old_string must not be empty, and must differ from new_string"))
            }
            _ => Ok(self),
        }
    }

    pub fn path(&self) -> &str {
        match self {
            Self::Read(Read { file_path, .. })
            | Self::Write(Write { file_path, .. })
            | Self::Edit(Edit { file_path, .. }) => file_path,
        }
    }

    pub async fn run(
        self,
        client: &Client,
        call: &Call,
        target: &Target,
        file: Option<Loaded>,
        cancel: &Cancel,
    ) -> Result<String> {
        let content;
        let change = match self {
            Self::Read(read) => return read.run(client, call, target, file.expect("the host loaded it")),
            Self::Write(write) => {
                content = Text::from(write.content);
                Change::Write { content: &content }
            }
            Self::Edit(ref edit) => {
                Change::Edit { old: &edit.old_string, new: &edit.new_string, replace_all: edit.replace_all }
            }
        };
        take_in_reads(client, call, target, &change)?;
        let published = client.file_turn(call, target, cancel).await?.apply(&change, Basis::View).await?;
        let done = if published.before.is_some() { "Updated" } else { "Created" };
        let note = published.decided.note.map(|note| format!("\n{note}")).unwrap_or_default();
        Ok(format!("{done} {}.{note}", quote::inline(&target.display_path)))
    }
}

/// MCP does not say which results an agent had when it made a call, so a `write` may be older than the read
/// before it. One whose outcome depends on that is refused, once.
fn take_in_reads(client: &Client, call: &Call, target: &Target, change: &Change) -> Result<()> {
    let (mut views, session, path) = (client.files.views.borrow_mut(), &call.session, &target.path);
    let seen = views.last_seen(session, path).filter(|_| matches!(change, Change::Write { .. }));
    let context = Context { secret: true, ..Context::default() };
    let plan = |views: &Views| Some(views.plan(session, path, Some(seen.as_ref()?), change, &context));
    let if_older = plan(&views);
    views.take_in(session, path);
    let result_if_older = match if_older {
        Some(Ok(older)) if older.merged() => older.result,
        Some(Err(rejection)) if rejection.code == Code::VersionConflict => None,
        _ => return Ok(()),
    };
    if !matches!(plan(&views), Some(Ok(newer)) if newer.result != result_if_older) {
        return Ok(());
    }
    let cause = format!(
        "\"{}\" was changed by another before your last read, and this content would alter that change. Nothing \
         was written. If you wrote it knowing what that read showed, repeat the call; otherwise use edit.",
        quote::inline(&target.display_path)
    );
    Err(Refusal::new(Code::VersionConflict, cause))
}

fn too_large(what: &str) -> Refusal {
    Refusal::new(Code::PayloadTooLarge, format!("{what} is over {} MiB", FILE_BYTES_MAX >> 20))
}

impl Read {
    fn run(&self, client: &Client, call: &Call, target: &Target, file: Loaded) -> Result<String> {
        let name = quote::inline(&target.display_path);
        let refusal = |code, cause: &str| Refusal::new(code, format!("cannot read \"{name}\": {cause}"));
        let text = match file {
            Loaded::Bytes(bytes) => {
                Text::new(bytes).map_err(|why| refusal(Code::FsNotText, &why.to_string()))?
            }
            Loaded::Absent => {
                client.shown_absent(call, &target.path);
                return Err(refusal(Code::FsNotFound, "not found"));
            }
            Loaded::NotAFile => return Err(refusal(Code::FsNotRegularFile, "not a regular file")),
            Loaded::TooLarge => return Err(too_large(&format!("\"{name}\""))),
            Loaded::Unreadable(cause) => return Err(refusal(Code::PathNotAllowed, &cause)),
        };
        let (content, first) = (text.display(), self.offset.unwrap_or(1));
        let total = content.split_terminator('\n').count();
        if first > total.max(1) {
            return Err(refusal(Code::InvalidArgument, &format!("it has only {total} lines")));
        }
        let lines = window(&content, first, self.limit.unwrap_or(WINDOW_LINES_MAX));
        {
            // What it read of an earlier version is what a write may have been made from.
            let mut views = client.files.views.borrow_mut();
            if views.last_seen(&call.session, &target.path).is_some_and(|seen| seen != text) {
                views.take_in(&call.session, &target.path);
            }
        }
        client.loaded_text(call, target.path.clone(), text);
        client.shown(call, &target.path, first, &lines);

        let mut shown = String::new();
        for (number, line) in (first..).zip(&lines) {
            let _ = writeln!(shown, "{number}: {line}");
        }
        Ok(match first + lines.len() {
            next if next <= total => {
                format!("{shown}\n(Lines {first}-{} of {total}. Read on with offset={next}.)", next - 1)
            }
            _ => format!("{shown}\n(End of the file, which has {total} lines.)"),
        })
    }
}

/// The lines as they are shown, so a long one is cut.
fn window(content: &str, first: usize, limit: usize) -> Vec<String> {
    let cut = |line: &str| match line.char_indices().nth(LINE_CHARS_MAX) {
        Some((end, _)) => format!("{}... (cut at {LINE_CHARS_MAX} characters)", &line[..end]),
        None => line.to_owned(),
    };
    let mut bytes = 0;
    let fits = |line: &String| {
        bytes += line.len() + 1;
        bytes <= WINDOW_BYTES_MAX
    };
    content.split_terminator('\n').skip(first - 1).take(limit).map(cut).take_while(fits).collect()
}
