//! The command line, and its help.

use clap::{Args, Parser, Subcommand};

use crate::delegation::{ClientAction, Group, TaskAction};
use crate::mail::MailCommand;

/// Lets many coding agents work in one checkout.
///
/// Commands act on the project of the current directory. SHOAL_HOME names the state directory.
#[derive(Parser)]
#[command(
    name = "shoal",
    version,
    after_help = "Lost work? `shoal log` shows who changed what; `shoal restore .` brings it back."
)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Show whether protection is on, who is working here, and what is claimed, held or waiting
    Status(Listing),
    /// List who changed, claimed or sent what, and when
    Log {
        /// Only this file, or all below this directory
        path: Option<String>,
        /// Only this session
        #[arg(long, value_name = "ID")]
        session: Option<String>,
        /// How many of the newest events to show
        #[arg(long, short = 'n', default_value_t = 100)]
        limit: u32,
        /// Go on, printing each event as it happens; with --json, one a line
        #[arg(long, short)]
        follow: bool,
        #[command(flatten)]
        listing: Listing,
    },
    /// Print one change, or one session's work, as a patch that `git apply` takes
    Diff {
        /// A change's number from `shoal log` [default: the newest]
        change: Option<u64>,
        /// All that this session changed
        #[arg(long, value_name = "ID", conflicts_with = "change")]
        session: Option<String>,
    },
    /// Bring back work that was overwritten, reverted or deleted, keeping later changes
    Restore {
        /// A file, or a directory for every file below it
        path: String,
        /// Just this change from `shoal log` [default: the latest work that sessions did there]
        #[arg(long)]
        change: Option<u64>,
        /// Replace later changes that overlap the work; they stay in history
        #[arg(long)]
        force: bool,
        #[command(flatten)]
        listing: Listing,
    },
    /// Take one session's changes out, and keep everyone else's
    Undo {
        /// The session, as `shoal log` names it
        #[arg(long, value_name = "ID")]
        session: String,
        #[command(flatten)]
        listing: Listing,
    },
    #[command(flatten)]
    Mail(MailCommand),
    /// Break the claims on a path, or drop all of a session's holds
    Release(Holder),
    /// Show the evidence on files held after a crash, and decide on one
    Recover {
        /// The held file
        path: Option<String>,
        #[command(flatten)]
        decision: Decision,
        #[command(flatten)]
        listing: Listing,
    },
    /// Erase a file's history, for good
    Forget {
        /// A file, or a directory for every file below it
        path: String,
    },
    /// Manage the outside agents that may hand tasks to dsh
    Client(Group<ClientAction>),
    /// See and control the sessions that outside agents use
    Task(Group<TaskAction>),
    /// Serve MCP to an outside agent, as a delegator or as a peer
    Mcp(crate::mcp::Options),
    /// Have the writer finish its work and exit; the next change starts it again
    Stop,
    #[command(flatten)]
    Setup(crate::setup::SetupCommand),
}

#[derive(Args, Default)]
pub struct Listing {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct Holder {
    /// A claimed file or directory
    pub path: Option<String>,
    /// End this session's claims, and let git commands discard its work
    #[arg(long, value_name = "ID")]
    pub session: Option<String>,
}

#[derive(Args)]
#[group(multiple = false, requires = "path")]
pub struct Decision {
    /// Leave the file as it is now
    #[arg(long)]
    pub keep: bool,
    /// Put back what it held before the interrupted change
    #[arg(long)]
    pub before: bool,
    /// Put in place what that change meant to leave
    #[arg(long)]
    pub intended: bool,
}
