//! Forwards the interfaces of mail: `steps`, `mail`, `mail-commands` and `feed`.

use shoal_core::api::commands::{Invocation, LogQuery};
use shoal_core::api::runtime::{Failure, Ticket};
use shoal_core::api::sessions::Call;
use shoal_core::api::{feed, mail, mail_commands, steps};

use crate::{Component, client};

impl steps::Guest for Component {
    fn begin(session: String) {
        client().begin_step(&session);
    }

    fn prepare(session: String, only_with_mail: bool) -> Ticket {
        client().prepare(session, only_with_mail)
    }

    fn take_admission(ticket: Ticket) -> Result<steps::Admission, Failure> {
        client().take(ticket)
    }

    fn confirm(session: String, receipts: Vec<steps::Receipt>, withdraw: bool) -> Ticket {
        client().confirm(session, receipts, withdraw)
    }

    fn receipts_in(tool: String, text: String) -> Vec<steps::Receipt> {
        client().receipts_in(&tool, &text)
    }

    fn recall(session: String, receipts: Vec<steps::Receipt>) -> Ticket {
        client().recall(session, receipts)
    }

    fn prolongs(session: String) -> Ticket {
        client().prolongs(session)
    }

    fn take_flag(ticket: Ticket) -> Result<bool, Failure> {
        client().take(ticket)
    }

    fn account_for(call: Call, tool: String, arguments: String, made_unix_ms: u64) -> Ticket {
        client().account_for(call, tool, arguments, made_unix_ms)
    }

    fn prompt_section() -> String {
        shoal_core::PROMPT_SECTION.into()
    }
}

impl mail::Guest for Component {
    fn observe(session: String, news: mail::News) {
        client().observe_mail(&session, news);
    }

    fn describe_host(host: mail::Host) {
        client().describe_host(host);
    }

    fn next_order() -> Ticket {
        client().next_order()
    }

    fn take_order(ticket: Ticket) -> Result<mail::Order, Failure> {
        client().take(ticket)
    }

    fn resumed(session: String, failure: Option<String>) {
        client().resumed(session, failure);
    }

    fn may_let_go(session: String) -> bool {
        client().may_let_go(&session)
    }

    fn answer(question: u32, approved: bool) {
        client().answer(question, approved);
    }

    fn conversations() -> Vec<String> {
        client().conversations()
    }

    fn presence_of(session: String) -> Ticket {
        client().presence_of(session)
    }

    fn take_presence(ticket: Ticket) -> Result<mail::Presence, Failure> {
        client().take(ticket)
    }

    fn resolve(reference: String, mode: mail::LookupMode) -> Ticket {
        client().resolve(reference, mode)
    }

    fn introduce(session: String, directory: String, title: Option<String>) -> Ticket {
        client().introduce(session, directory, title)
    }

    fn deliver(parcel: mail::Parcel) -> Ticket {
        client().deliver(parcel)
    }

    fn take_delivery(ticket: Ticket) -> Result<mail::Delivery, Failure> {
        client().take(ticket)
    }

    fn records(session: String, limit: Option<f64>, take: bool) -> Vec<mail::MailRecord> {
        client().records(&session, limit, take)
    }
}

impl mail_commands::Guest for Component {
    fn send(invocation: Invocation, mail: mail_commands::Outgoing) -> Ticket {
        client().send(invocation, mail)
    }

    fn inbox(invocation: Invocation, query: mail_commands::InboxQuery) -> Ticket {
        client().inbox(invocation, query)
    }

    fn mark_read(invocation: Invocation) -> Ticket {
        client().mark_read(invocation)
    }

    fn grant(invocation: Invocation, scope: mail_commands::GrantScope, lasts_ms: Option<u64>) -> Ticket {
        client().grant(invocation, scope, lasts_ms)
    }

    fn list_grants(invocation: Invocation) -> Ticket {
        client().list_grants(invocation)
    }

    fn revoke(invocation: Invocation, grant: u64) -> Ticket {
        client().revoke(invocation, grant)
    }

    fn follow_log(invocation: Invocation, query: LogQuery, cursor: Option<String>) -> Ticket {
        client().follow_log(invocation, query, cursor)
    }

    fn take_stretch(ticket: Ticket) -> Result<mail_commands::Stretch, Failure> {
        client().take(ticket)
    }
}

impl feed::Guest for Component {
    fn snapshot(
        viewer: feed::Viewer,
        filter: feed::Filter,
        page: Option<String>,
        limit: Option<u32>,
    ) -> Ticket {
        client().snapshot(viewer, filter, page, limit)
    }

    fn events(viewer: feed::Viewer, filter: feed::Filter, cursor: String, wait_ms: Option<u32>) -> Ticket {
        client().next_events(viewer, filter, cursor, wait_ms)
    }

    fn message(viewer: feed::Viewer, id: String) -> Ticket {
        client().message(viewer, id)
    }

    fn mutations(session: String, position: u64) -> Ticket {
        client().mutations(session, position)
    }
}
