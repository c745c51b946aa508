//! The arguments of the ten tools. No refusal repeats what it was given.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use shoal_wire::delegation::Selection;
use shoal_wire::delegation::client::RequestKey;
use shoal_wire::{Code, Hash, Refusal};

use crate::failure::Result;

const ID_CHARS_MAX: usize = 200;
const TEXT_CHARS_MAX: usize = 50_000;
const TITLE_CHARS_MAX: usize = 120;
const DEFAULT_TITLE_CHARS: usize = 70;
const WAIT_SECONDS_MAX: f64 = 25.0;
const WAIT_SECONDS_DEFAULT: f64 = 20.0;
pub const REPLY_CHARS_MAX: usize = 10_000;

pub trait Arguments: DeserializeOwned {
    fn check(&self) -> Result<()>;

    fn parse(json: &str) -> Result<Self> {
        let arguments: Self = serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json))
            .map_err(|error| Refusal::new(Code::InvalidArgument, without_input(&error)))?;
        arguments.check().map(|()| arguments)
    }
}

/// Serde quotes the offending name or value, and then says what it expected.
fn without_input(error: &serde_path_to_error::Error<serde_json::Error>) -> String {
    let message = error.inner().to_string();
    let message = message.rsplit_once(" at line ").map_or(&*message, |(message, _)| message);
    let expected = message.rsplit_once(", expected ").map(|(_, expected)| expected);
    match expected {
        _ if message.starts_with("missing field") => message.into(),
        _ if message.ends_with("there are no fields") => "this tool takes no arguments".into(),
        Some(expected) if message.starts_with("unknown field") => {
            format!("a field is unknown; expected {expected}")
        }
        Some(expected) => format!("{} must be {expected}", error.path()),
        None => "the arguments are malformed".into(),
    }
}

fn check_length(field: &str, text: &str, chars_max: usize) -> Result<()> {
    if (1..=chars_max).contains(&text.chars().count()) {
        return Ok(());
    }
    Err(Refusal::new(Code::InvalidArgument, format!("{field} must have 1 to {chars_max} characters")))
}

fn check_id(field: &str, id: &str) -> Result<()> {
    check_length(field, id, ID_CHARS_MAX)
}

fn check_text(field: &str, text: &str) -> Result<()> {
    if text.trim().is_empty() {
        return Err(Refusal::new(Code::InvalidMessage, format!("{field} is blank")));
    }
    check_length(field, text, TEXT_CHARS_MAX)
}

fn request_key(id: &str, arguments: &impl Serialize) -> RequestKey {
    RequestKey { id: id.into(), digest: Hash::of(&serde_json::to_vec(arguments).expect("it is plain data")) }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Nothing {}

impl Arguments for Nothing {
    fn check(&self) -> Result<()> {
        Ok(())
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Run {
    pub run_id: String,
}

impl Arguments for Run {
    fn check(&self) -> Result<()> {
        check_id("runId", &self.run_id)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Wait {
    pub run_id: String,
    seconds: Option<f64>,
}

impl Wait {
    pub fn ms(&self) -> u64 {
        (self.seconds.unwrap_or(WAIT_SECONDS_DEFAULT) * 1000.0) as u64
    }
}

impl Arguments for Wait {
    fn check(&self) -> Result<()> {
        if self.seconds.is_some_and(|seconds| !(0.0..=WAIT_SECONDS_MAX).contains(&seconds)) {
            return Err(Refusal::new(Code::InvalidArgument, "seconds must be from 0 to 25"));
        }
        check_id("runId", &self.run_id)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Start {
    request_id: String,
    pub task: String,
    title: Option<String>,
    pub workspace_id: String,
    pub preset: String,
    pub selection: Selection,
    pub session_id: Option<String>,
}

impl Start {
    pub fn key(&self) -> RequestKey {
        request_key(&self.request_id, self)
    }

    pub fn title(&self) -> String {
        self.title.clone().unwrap_or_else(|| self.task.chars().take(DEFAULT_TITLE_CHARS).collect())
    }
}

impl Arguments for Start {
    fn check(&self) -> Result<()> {
        let Selection { provider, model, reasoning_effort } = &self.selection;
        let ids = [
            ("requestId", Some(&self.request_id)),
            ("workspaceId", Some(&self.workspace_id)),
            ("preset", Some(&self.preset)),
            ("provider", Some(provider)),
            ("model", Some(model)),
            ("reasoningEffort", reasoning_effort.as_ref()),
            ("sessionId", self.session_id.as_ref()),
        ];
        ids.into_iter().try_for_each(|(field, id)| id.map_or(Ok(()), |id| check_id(field, id)))?;
        self.title.iter().try_for_each(|title| check_length("title", title, TITLE_CHARS_MAX))?;
        check_text("task", &self.task)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Send {
    request_id: String,
    pub session_id: String,
    pub text: String,
    #[serde(default = "steer")]
    mode: String,
}

fn steer() -> String {
    "steer".into()
}

impl Send {
    pub fn key(&self) -> RequestKey {
        request_key(&self.request_id, self)
    }

    pub fn steers(&self) -> bool {
        self.mode == steer()
    }
}

impl Arguments for Send {
    fn check(&self) -> Result<()> {
        if !self.steers() && self.mode != "queue" {
            return Err(Refusal::new(Code::InvalidMessage, "mode must be steer or queue"));
        }
        check_id("requestId", &self.request_id)?;
        check_id("sessionId", &self.session_id)?;
        check_text("text", &self.text)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Respond {
    pub run_id: String,
    pub request_id: String,
    pub user_reply: String,
    /// It is checked against its request.
    pub response: Value,
}

impl Arguments for Respond {
    fn check(&self) -> Result<()> {
        check_id("runId", &self.run_id)?;
        check_id("requestId", &self.request_id)?;
        check_length("userReply", self.user_reply.trim(), REPLY_CHARS_MAX)
    }
}
