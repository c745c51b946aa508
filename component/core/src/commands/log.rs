//! `shoal log`.

use shoal_wire::history::{Cause, Change, ClaimEnd, Event, EventKind, Log};

use super::paint::{Ink, age, json, paint, word};
use crate::api::commands::{Invocation, LogQuery, Style};
use crate::api::runtime::Ticket;
use crate::{Client, quote};

impl Client {
    pub fn log(&self, invocation: Invocation, query: LogQuery) -> Ticket {
        self.start(async move |client, _| {
            let path = query.path.map(|path| invocation.resolve(&path));
            let log = Log {
                directory: invocation.directory.clone(),
                path,
                session: query.session,
                ..Log::default()
            };
            let mut events = client.events(log, query.limit as usize).await?;
            events.reverse();
            Ok(match invocation.style {
                Style::Json => json(&events),
                _ if events.is_empty() => "Nothing is on record here.\n".into(),
                _ => events.iter().map(|event| line(event, &invocation, client.clock.unix_ms())).collect(),
            })
        })
    }
}

fn line(event: &Event, invocation: &Invocation, now_unix_ms: u64) -> String {
    let style = invocation.style;
    let when = paint(style, Ink::Faint, &format!("{:>7}", age(now_unix_ms, event.at_unix_ms)));
    let who = match (&event.author, &event.kind) {
        (Some(author), _) => quote::author(author),
        (None, EventKind::Changed(_)) => paint(style, Ink::Notable, "something outside Shoal"),
        (None, _) => "Shoal".into(),
    };
    let what = match &event.kind {
        EventKind::Changed(change) => {
            let id = paint(style, Ink::Heading, &format!("change {}", change.id));
            format!("{} ({id})", describe_change(change, invocation))
        }
        EventKind::Claimed { path, purpose } => {
            let purpose = purpose.as_deref().map(|purpose| format!(" for {}", quote::label(purpose)));
            format!("claimed {}{}", invocation.shorten(path), purpose.unwrap_or_default())
        }
        EventKind::Released { path, how } => {
            let verb = match how {
                ClaimEnd::Released | ClaimEnd::OwnerDone => "released",
                ClaimEnd::Expired => "let its claim run out on",
                ClaimEnd::Broken => "had its claim broken on",
            };
            format!("{verb} {}", invocation.shorten(path))
        }
        EventKind::Held { path, reason } => paint(
            style,
            Ink::Bad,
            &format!("left {} held: {}", invocation.shorten(path), quote::inline(reason)),
        ),
        EventKind::Decided { path, choice } => {
            format!("settled {} ({})", invocation.shorten(path), word(choice))
        }
    };
    format!("{when}  {who} {what}\n")
}

fn describe_change(change: &Change, invocation: &Invocation) -> String {
    let path = invocation.shorten(&change.path);
    match change {
        Change { cause: Cause::Restore(source), .. } => format!("restored change {source} in {path}"),
        Change { cause: Cause::Undo(source), .. } => format!("undid change {source} in {path}"),
        Change { renamed_to: Some(target), .. } => {
            format!("renamed {path} to {}", invocation.shorten(target))
        }
        Change { renamed_from: Some(source), .. } => {
            format!("made {path} from {}", invocation.shorten(source))
        }
        Change { before: None, .. } => format!("created {path}"),
        Change { after: None, .. } => format!("deleted {path}"),
        _ => format!("changed {path}"),
    }
}
