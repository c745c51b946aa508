//! The `tools` interface: the tools that Shoal adds for a model.

mod change;
mod claims;
mod mail;
mod peers;

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use serde::de::DeserializeOwned;
use shoal_wire::{Code, Refusal};

use crate::api::runtime::{Failure, Ticket};
use crate::api::sessions::Call;
use crate::api::tools::{self as api, Place};
use crate::failure::{Result, to_failure};
use crate::runtime::Cancel;
use crate::{Client, quote};

pub use mail::{account_for_send, shows_mail};

const TOOLS: [Entry; 8] = [
    entry::<peers::SessionList>(),
    entry::<peers::SessionAnnounce>(),
    entry::<mail::SessionSend>(),
    entry::<mail::SessionMessages>(),
    entry::<peers::SessionWait>(),
    entry::<claims::ClaimFiles>(),
    entry::<claims::ReleaseFiles>(),
    entry::<change::ApplyFileChange>(),
];

/// A tool's arguments, and what it does with them.
trait Tool: DeserializeOwned + 'static {
    const NAME: &'static str;
    const DESCRIPTION: &'static str;
    /// A JSON Schema. Every character is paid for in each request.
    const PARAMETERS: &'static str;

    /// The paths that the host must resolve.
    fn paths(&self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    async fn run(self, invoked: Invoked) -> Result<String>;
}

struct Invoked {
    client: Client,
    call: Call,
    places: Vec<Place>,
    cancel: Cancel,
}

struct Entry {
    name: &'static str,
    description: &'static str,
    parameters: &'static str,
    paths: fn(&str) -> Result<Vec<String>>,
    run: fn(&str, Invoked) -> Result<LocalBoxFuture<'static, Result<String>>>,
}

const fn entry<T: Tool>() -> Entry {
    Entry {
        name: T::NAME,
        description: T::DESCRIPTION,
        parameters: T::PARAMETERS,
        paths: |arguments| parse::<T>(arguments)?.paths(),
        run: |arguments, invoked| Ok(parse::<T>(arguments)?.run(invoked).boxed_local()),
    }
}

pub fn parse<T: DeserializeOwned>(arguments: &str) -> Result<T> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(arguments))
        .map_err(|error| invalid(format!("{:.300}", quote::inline(&error.to_string()))))
}

pub fn invalid(cause: impl Into<String>) -> Refusal {
    Refusal::new(Code::InvalidArgument, cause)
}

fn find(name: &str) -> Result<&'static Entry> {
    TOOLS
        .iter()
        .find(|tool| tool.name == name)
        .ok_or_else(|| invalid(format!("there is no tool {}", quote::label(name))))
}

pub fn is_ours(name: &str) -> bool {
    TOOLS.iter().any(|tool| tool.name == name)
}

/// For a host that has not passed on the refusals of [`Client::paths_in`].
pub async fn run_checked(
    client: Client,
    call: Call,
    tool: &str,
    arguments: &str,
    places: Vec<Place>,
    cancel: Cancel,
) -> Result<String> {
    let tool = find(tool)?;
    (tool.paths)(arguments)?;
    (tool.run)(arguments, Invoked { client, call, places, cancel })?.await
}

impl Client {
    pub fn catalog(&self) -> Vec<api::Tool> {
        let describe = |tool: &Entry| api::Tool {
            name: tool.name.into(),
            description: tool.description.into(),
            parameters: tool.parameters.into(),
        };
        TOOLS.iter().map(describe).collect()
    }

    pub fn paths_in(&self, tool: &str, arguments: &str) -> Result<Vec<String>, Failure> {
        find(tool).and_then(|tool| (tool.paths)(arguments)).map_err(to_failure)
    }

    pub fn run_tool(&self, call: Call, tool: String, arguments: String, places: Vec<Place>) -> Ticket {
        self.start(async move |client, cancel| {
            (find(&tool)?.run)(&arguments, Invoked { client, call, places, cancel })?.await
        })
    }
}
