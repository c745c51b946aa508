//! Mail: sending it, admitting it to a recipient's context, and reading it again.
//!
//! The writer *offers* mail to the recipient's run, which gives [`Receipt`]s once the text is safely in its
//! context. Until then the mail stays in the queue, and a revocation waits.

use serde::{Deserialize, Serialize};

use crate::peers::{Target, Viewer};
use crate::{Push, call};

/// The address of a project's command line.
pub const COMMAND_LINE: &str = "cli";

/// The address of every live peer.
pub const EVERYONE: &str = "*";

/// The transport of all mail that no plugin carried in.
pub const LOCAL: &str = "local";

/// The most text in one body or one reply, so that it fits a header even if JSON escapes every byte.
pub const TEXT_BYTES_MAX: usize = 512 << 10;

pub const RECORDS_MAX: usize = 100;
pub const RELATED_PATHS_MAX: usize = 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SendAs {
    /// A model. Policy, grants and the limits on waking bind it.
    Session(String),
    /// The person, in the project that holds this directory.
    Person(String),
    /// A trusted plugin. It may cross projects.
    Transport { name: String, transport: String, id: Option<String> },
}

/// Commits and flushes a message. A repeat of `key` gets the first result, or `IDEMPOTENCY_CONFLICT` if
/// anything else differs. Any other refusal but `STORAGE_ERROR` means that nothing was stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Send {
    pub from: SendAs,
    pub key: String,
    pub to: Target,
    pub text: String,
    pub wake: bool,
    #[serde(default)]
    pub in_reply_to: Option<String>,
    /// From the root of the sender's workspace.
    #[serde(default)]
    pub related_paths: Vec<String>,
}
call!(Send, "mail.send", Vec<Sent>);

/// Gives the result of exactly this send if it was accepted, and otherwise none. It never sends.
#[derive(Debug, Serialize, Deserialize)]
pub struct FindSend(pub Send);
call!(FindSend, "mail.find_send", Vec<Sent>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sent {
    pub message: String,
    pub to: String,
    pub at_unix_ms: u64,
    pub fate: Fate,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    Running,
    Woken,
    Asleep(Asleep),
    /// An earlier send with this key made the message.
    Repeated,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Asleep {
    Unasked,
    BudgetSpent,
    Stopped,
    Dormant,
    /// It is delegated, and outside its task.
    Delegated,
    WiderAccess,
    /// It is an outside agent or the command line, which nothing can wake.
    Outside,
    NoHost,
    ResumeFailed(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    Session,
    Person,
    Transport,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sender {
    pub origin: Origin,
    /// A session's id, [`COMMAND_LINE`], or whatever a transport said.
    pub name: String,
    pub title: Option<String>,
    pub transport: String,
}

/// What never changes of a message, apart from its body.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Envelope {
    pub from: Sender,
    pub to: String,
    /// The id that a transport gave it.
    pub external_id: Option<String>,
    pub in_reply_to: Option<String>,
    pub related: Option<Related>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Related {
    /// The root of the sender's workspace.
    pub root: String,
    pub paths: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Delivery {
    Queued,
    /// It was offered, and no receipt has come yet.
    Reconciling,
    Delivered,
    Rejected,
    Expired,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Handling {
    Pending,
    Acknowledged,
    Resolved,
}

/// A message, with the stretch of its body that was asked for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    pub id: String,
    pub at_unix_ms: u64,
    #[serde(flatten)]
    pub envelope: Envelope,
    pub delivery: Delivery,
    /// Why it was rejected, or expired.
    pub reason: Option<String>,
    pub handling: Handling,
    pub resolution: Option<String>,
    /// The whole body's length, and how much of it has reached the recipient.
    pub bytes: usize,
    pub admitted: usize,
    /// Where `text` begins in the body.
    pub start: usize,
    pub text: String,
}

/// These bytes of a body are in the recipient's context. It counts only if no gap comes before it.
/// An empty stretch stands for the news that a message was cut short.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Receipt {
    pub message: String,
    pub start: usize,
    pub end: usize,
    /// A plugin took it, so the session's log will never show it.
    #[serde(default)]
    pub unlogged: bool,
}

/// What is left in a session's queue.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Queue {
    pub waiting: bool,
    /// Some of it may [rouse](crate::peers::Rouse) the session.
    pub wakes: bool,
}

/// Sent for each new message, and with no record when a session attaches to a queue that is not empty.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MailWaiting {
    pub session: String,
    pub wakes: bool,
    pub record: Option<Record>,
}

impl Push for MailWaiting {
    const TOPIC: &'static str = "mail.waiting";
}

/// Takes the receipts, withdraws all earlier offers, and offers what is next in the queue, in order.
/// A message that was cut short comes once more, with no text.
#[derive(Debug, Serialize, Deserialize)]
pub struct Fetch {
    pub session: String,
    pub receipts: Vec<Receipt>,
    pub text_bytes: usize,
}
call!(Fetch, "mail.fetch", Offer);

#[derive(Debug, Serialize, Deserialize)]
pub struct Offer {
    pub records: Vec<Record>,
    pub queue: Queue,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Confirm {
    pub session: String,
    pub receipts: Vec<Receipt>,
    /// Nothing else that was offered will enter the context.
    pub withdraw: bool,
}
call!(Confirm, "mail.confirm", Queue);

/// Makes the writer agree with a session's log. The tail has a JSON list of every [`Receipt`] in that log,
/// oldest first. Mail that the log lacks goes back in the queue.
#[derive(Debug, Serialize, Deserialize)]
pub struct Reconcile {
    pub session: String,
}
call!(Reconcile, "mail.reconcile", Reconciled);

#[derive(Debug, Serialize, Deserialize)]
pub struct Reconciled {
    pub queue: Queue,
    /// How many delivered messages the log lacks that are too old to put back.
    pub lost: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Selection {
    Newest,
    /// The oldest that are still in the queue.
    Waiting,
    /// The newest that are acknowledged but not resolved.
    Unresolved,
}

/// Lists mail to the viewer, oldest first. The person's is that to [`COMMAND_LINE`].
#[derive(Debug, Serialize, Deserialize)]
pub struct ListMail {
    pub viewer: Viewer,
    pub selection: Selection,
    pub limit: usize,
    /// For each record.
    pub text_bytes: usize,
    /// The text is on its way to the recipient's context, so it counts as offered.
    pub offer: bool,
}
call!(ListMail, "mail.list", Vec<Record>);

/// Reads a message that the viewer sent or got. The person reads all of the project's.
#[derive(Debug, Serialize, Deserialize)]
pub struct ReadMail {
    pub viewer: Viewer,
    pub message: String,
    pub start: usize,
    pub text_bytes: usize,
    pub offer: bool,
}
call!(ReadMail, "mail.read", Record);

/// The recipient moves a message's handling forward. The reply has no text.
#[derive(Debug, Serialize, Deserialize)]
pub struct Handle {
    pub session: String,
    pub message: String,
    pub handling: Handling,
    pub resolution: Option<String>,
}
call!(Handle, "mail.handle", Record);

/// The person has been shown this mail to [`COMMAND_LINE`].
#[derive(Debug, Serialize, Deserialize)]
pub struct MarkRead {
    pub directory: String,
    pub receipts: Vec<Receipt>,
}
call!(MarkRead, "mail.mark_read", ());
