//! The commands of mail: their arguments, and the calls that they make.

use std::io::{self, Read};
use std::time::Duration;

use clap::{Args, Subcommand};
use shoal_wire::mail::TEXT_BYTES_MAX;
use wasmtime::{Result, bail, format_err};

use crate::arguments::Listing;
use crate::component::api::mail_commands::{GrantScope, InboxQuery, Outgoing};
use crate::driver::Driver;
use crate::{invocation, print};

#[derive(Subcommand)]
#[command(defer = true)]
pub enum MailCommand {
    /// Mail a session, waking it if it is idle or stored
    Send {
        /// An id, a title, or '*' for every live session
        to: String,
        /// The message, or - to read it from standard input
        text: String,
        /// Leave it for the session's next turn
        #[arg(long)]
        no_wake: bool,
        /// Makes a repeat harmless: the same key sends once
        #[arg(long)]
        key: Option<String>,
        #[command(flatten)]
        listing: Listing,
    },
    /// Show the unread mail that sessions have sent to "cli"
    Inbox {
        /// If there is none, wait for some
        #[arg(long)]
        wait: bool,
        /// Show the newest mail, read or not
        #[arg(long)]
        all: bool,
        #[command(flatten)]
        listing: Listing,
    },
    /// Let sessions mail each other across projects or under explicit_only; alone, list the grants
    Grant(Grant),
    /// End a grant, and reject the mail that waits under it
    Revoke {
        /// Its number, from `shoal grant`
        grant: u64,
        #[command(flatten)]
        listing: Listing,
    },
}

#[derive(Args)]
pub struct Grant {
    /// A session's id, or its title in this project
    #[arg(requires = "other", group = "scope")]
    one: Option<String>,
    /// The session that it may exchange mail with
    other: Option<String>,
    /// Allow just one message, from the first to the second
    #[arg(long, requires = "one")]
    once: bool,
    /// Allow all mail between this project and the one in DIR, which may be this one
    #[arg(long, value_name = "DIR", group = "scope")]
    project: Option<String>,
    /// End it after this long, such as 30m or 2h
    #[arg(long = "for", value_name = "TIME", value_parser = humantime::parse_duration, requires = "scope")]
    lasts: Option<Duration>,
    #[command(flatten)]
    listing: Listing,
}

pub fn run(driver: &mut Driver, command: MailCommand) -> Result<()> {
    let (mail, store) = (driver.api.shoal_client_mail_commands(), &mut driver.store);
    let ticket = match command {
        MailCommand::Send { to, text, no_wake, key, listing } => {
            let text = if text == "-" { piped_text()? } else { text };
            mail.call_send(store, &invocation(listing)?, &Outgoing { to, text, wake: !no_wake, key })
        }
        MailCommand::Inbox { wait, all, listing } => {
            let invocation = invocation(listing)?;
            let ticket = mail.call_inbox(store, &invocation, InboxQuery { wait, all })?;
            print(&driver.text(ticket)?)?;
            driver.api.shoal_client_mail_commands().call_mark_read(&mut driver.store, &invocation)
        }
        MailCommand::Grant(Grant { one, other, once, project, lasts, listing }) => {
            let pair = one.zip(other).map(if once { GrantScope::Message } else { GrantScope::Pair });
            let lasts_ms = lasts.map(|lasts| lasts.as_millis().try_into()).transpose()?;
            match pair.or(project.map(GrantScope::Project)) {
                Some(scope) => mail.call_grant(store, &invocation(listing)?, &scope, lasts_ms),
                None => mail.call_list_grants(store, &invocation(listing)?),
            }
        }
        MailCommand::Revoke { grant, listing } => mail.call_revoke(store, &invocation(listing)?, grant),
    }?;
    print(&driver.text(ticket)?)
}

/// Stops reading where no setting would allow the message, since a pipe may never end.
fn piped_text() -> Result<String> {
    let mut bytes = Vec::new();
    io::stdin().take(TEXT_BYTES_MAX as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > TEXT_BYTES_MAX {
        bail!("PAYLOAD_TOO_LARGE: standard input has over {TEXT_BYTES_MAX} bytes; nothing was sent");
    }
    String::from_utf8(bytes).map_err(|_| format_err!("INVALID_ARGUMENT: standard input is not UTF-8 text"))
}
