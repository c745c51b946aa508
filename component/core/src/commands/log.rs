//! `shoal log`.

use shoal_wire::feed::{Filter, Follow, Topic};
use shoal_wire::history::{Cause, Change, ClaimEnd, Event, EventKind, Log};
use shoal_wire::peers::Viewer;

use super::paint::{Ink, age, json, paint, word};
use crate::api::commands::{Invocation, LogQuery, Style};
use crate::api::mail_commands::Stretch;
use crate::api::runtime::Ticket;
use crate::failure::Result;
use crate::mail::frame;
use crate::{Client, quote};

impl Client {
    pub fn log(&self, invocation: Invocation, query: LogQuery) -> Ticket {
        self.start(async move |client, _| {
            let events = client.newest_events(&invocation, &query).await?;
            Ok(match invocation.style {
                Style::Json => json(&events),
                _ if events.is_empty() => "Nothing is on record here.\n".into(),
                _ => events.iter().map(|event| line(event, &invocation, client.clock.unix_ms())).collect(),
            })
        })
    }

    pub fn follow_log(&self, invocation: Invocation, query: LogQuery, cursor: Option<String>) -> Ticket {
        self.start(async move |client, _| {
            let filter = Filter {
                topics: Some(vec![Topic::File, Topic::Conflict, Topic::Claim, Topic::Mail]),
                path: query.path.as_ref().map(|path| invocation.resolve(path)),
                session: query.session.clone(),
            };
            let mut follow = Follow { viewer: Viewer::Person(invocation.directory.clone()), filter, cursor };
            let events = if follow.cursor.is_some() {
                client.await_events(&mut follow, None).await?.events
            } else {
                let watermark = client.read_events(&mut follow).await?.watermark;
                let mut earlier = client.newest_events(&invocation, &query).await?;
                earlier.retain(|event| event.id <= watermark);
                earlier
            };
            let show = |event: &Event| match invocation.style {
                Style::Json => json(event),
                _ => line(event, &invocation, client.clock.unix_ms()),
            };
            Ok(Stretch { text: events.iter().map(show).collect(), cursor: follow.cursor.unwrap_or_default() })
        })
    }

    /// Oldest first.
    async fn newest_events(&self, invocation: &Invocation, query: &LogQuery) -> Result<Vec<Event>> {
        let log = Log {
            directory: invocation.directory.clone(),
            path: query.path.as_ref().map(|path| invocation.resolve(path)),
            session: query.session.clone(),
            ..Log::default()
        };
        let mut events = self.events(log, query.limit as usize).await?;
        events.reverse();
        Ok(events)
    }
}

pub fn line(event: &Event, invocation: &Invocation, now_unix_ms: u64) -> String {
    let style = invocation.style;
    let when = paint(style, Ink::Faint, &format!("{:>7}", age(now_unix_ms, event.at_unix_ms)));
    let who = match (&event.author, &event.kind) {
        (Some(author), _) => quote::author(author),
        (None, EventKind::Changed(_)) => paint(style, Ink::Notable, "something outside Shoal"),
        (None, EventKind::Mailed { from, .. }) => frame::sender(from),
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
        EventKind::Conflict { path, with } => {
            let other = with.as_ref().map_or_else(|| "something outside Shoal".into(), quote::author);
            paint(
                style,
                Ink::Notable,
                &format!("met a conflict with {other} in {}", invocation.shorten(path)),
            )
        }
        EventKind::Mailed { message, to, preview, .. } => {
            format!("sent {message} to {}: {}", quote::inline(to), quote::label(preview))
        }
        EventKind::Delivery { message, delivery, handling, .. } => {
            format!("has {message} {}, {}", word(delivery), word(handling))
        }
        EventKind::Session { state, .. } => format!("is {}", word(state)),
        EventKind::Announced { summary } => format!("announced {}", quote::label(summary)),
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
        Change { cause: Cause::Merged, .. } => format!("changed {path}, merging with others' changes"),
        Change { before: None, .. } => format!("created {path}"),
        Change { after: None, .. } => format!("deleted {path}"),
        _ => format!("changed {path}"),
    }
}
