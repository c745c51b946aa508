//! Forwards the `panel` interface.

use shoal_core::api::panel::{Action, ClientEdit, Detail, Guest, Repair, Sheet, Subject, Update};
use shoal_core::api::runtime::{Failure, Ticket};

use crate::{Component, client};

impl Guest for Component {
    fn watch(subject: Subject, seen: String) -> Ticket {
        client().watch_panel(subject, seen)
    }

    fn take_update(ticket: Ticket) -> Result<Update, Failure> {
        client().take(ticket)
    }

    fn describe(directory: String, detail: Detail) -> Ticket {
        client().describe_detail(directory, detail)
    }

    fn preview(directory: String, repair: Repair) -> Ticket {
        client().preview_repair(directory, repair)
    }

    fn take_sheet(ticket: Ticket) -> Result<Sheet, Failure> {
        client().take(ticket)
    }

    fn carry_out(directory: String, repair: Repair, seal: String) -> Ticket {
        client().carry_out_repair(directory, repair, seal)
    }

    fn act(action: Action) -> Ticket {
        client().act(action)
    }

    fn send(directory: String, session: String, text: String, key: String) -> Ticket {
        client().send_from_panel(directory, session, text, key)
    }

    fn save_client(edit: ClientEdit) -> Ticket {
        client().save_client_edit(edit)
    }
}
