//! `shoal send` and `shoal inbox`.

use shoal_wire::feed::{Filter, Follow, Topic};
use shoal_wire::mail::{
    COMMAND_LINE, ListMail, MarkRead, RECORDS_MAX, Receipt, Record, Selection, Send, SendAs, TEXT_BYTES_MAX,
};
use shoal_wire::peers::{Mode, Target, Viewer};

use super::paint::{Ink, age, json, paint};
use crate::api::commands::{Invocation, Style};
use crate::api::mail_commands::{InboxQuery, Outgoing};
use crate::api::runtime::Ticket;
use crate::mail::{describe_sent, frame};
use crate::{Client, quote};

impl Client {
    pub fn send(&self, invocation: Invocation, Outgoing { to, text, wake, key }: Outgoing) -> Ticket {
        let send = Send {
            from: SendAs::Person(invocation.directory),
            key: key.map_or_else(|| self.fresh_key(), |key| format!("key:{key}")),
            to: Target { reference: to, mode: Mode::Auto },
            text,
            wake,
            in_reply_to: None,
            related_paths: Vec::new(),
        };
        self.start(async move |client, cancel| {
            let sent = cancel.guard(client.post(None, &send)).await??;
            Ok(if invocation.style == Style::Json { json(&sent) } else { describe_sent(&sent) + "\n" })
        })
    }

    pub fn inbox(&self, invocation: Invocation, query: InboxQuery) -> Ticket {
        self.start(async move |client, _| {
            let viewer = Viewer::Person(invocation.directory.clone());
            let filter =
                Filter { topics: Some(vec![Topic::Mail]), session: Some(COMMAND_LINE.into()), path: None };
            let mut follow = Follow { viewer: viewer.clone(), filter, cursor: None };
            // First, so that no message falls between the listing and the wait.
            client.read_events(&mut follow).await?;
            let selection = if query.all { Selection::Newest } else { Selection::Waiting };
            let list =
                ListMail { viewer, selection, limit: RECORDS_MAX, text_bytes: TEXT_BYTES_MAX, offer: false };
            let records = loop {
                let records = client.call(&list).await?.reply;
                if !(query.wait && records.is_empty()) {
                    break records;
                }
                client.await_events(&mut follow, None).await?;
            };
            let receipt =
                |it: &Record| Receipt { message: it.id.clone(), start: 0, end: it.bytes, unlogged: true };
            client
                .mail
                .shown
                .replace(records.iter().filter(|it| it.admitted < it.bytes).map(receipt).collect());
            Ok(match invocation.style {
                Style::Json => json(&records),
                _ if records.is_empty() => format!("No mail. Sessions can write to \"{COMMAND_LINE}\".\n"),
                style => records.iter().map(|record| show(record, style, client.clock.unix_ms())).collect(),
            })
        })
    }

    pub fn mark_read(&self, invocation: Invocation) -> Ticket {
        self.start(async move |client, _| {
            let receipts = client.mail.shown.take();
            if !receipts.is_empty() {
                client.call(&MarkRead { directory: invocation.directory, receipts }).await?;
            }
            Ok(String::new())
        })
    }
}

fn show(record: &Record, style: Style, now_unix_ms: u64) -> String {
    let heading = format!("{} from {}", record.id, frame::sender(&record.envelope.from));
    let when = paint(style, Ink::Faint, &age(now_unix_ms, record.at_unix_ms));
    let body: String = record.text.lines().map(|line| format!("  {}\n", quote::inline(line))).collect();
    format!("{}  {when}\n{body}", paint(style, Ink::Heading, &heading))
}
