//! An outside agent as one more session, confined to one checkout.

use std::cell::{Cell, OnceCell};
use std::path::{Component, Path};

use futures::channel::oneshot;
use shoal_wire::sessions::DescribeProject;
use shoal_wire::{Code, Hash, Refusal};

use super::file_tools::{self, FileTool};
use crate::api::mcp::{Hint, Listing, Loaded};
use crate::api::runtime::{Failure, Ticket};
use crate::api::sessions::{Call, SessionInfo, SessionKind};
use crate::api::tools::Place;
use crate::failure::{Result, to_failure};
use crate::runtime::Cancel;
use crate::steps::PROMPT_SECTION;
use crate::{Client, quote, tools};

const DEFAULT_NAME: &str = "Outside agent";
const NAME_CHARS_MAX: usize = 80;

/// With the brief wait for mail that follows, a call ends within 50 seconds. Clients give up at 60.
const CALL_MS_MAX: u64 = 44_000;

const INSTRUCTIONS: &str = "Read and change this checkout's files with this server's read, write and edit, not \
    with other tools: only these merge with other sessions' changes. Mail and notices come at the end of tool \
    results. Your claims last until you release them or disconnect.";

#[derive(Default)]
pub struct Peer {
    root: OnceCell<String>,
    calls: Cell<u64>,
}

impl Client {
    pub(super) fn peer_listing(&self) -> Listing {
        let tools = self.catalog().into_iter().chain(file_tools::catalog()).map(|tool| {
            let only_reads = matches!(&*tool.name, "read" | "session_list" | "session_wait");
            (tool, if only_reads { Hint::ReadOnly } else { Hint::Unstated })
        });
        Listing { instructions: format!("{INSTRUCTIONS} {PROMPT_SECTION}"), tools: tools.collect() }
    }

    pub fn confine(&self, directory: String, home: Option<String>) -> Ticket {
        self.start(async |client, _| {
            let root = client.ask(&DescribeProject { directory }).await?.reply.workspace.root;
            // An MCP client with no project open may start its servers in the home directory, or in `/`.
            if home.is_some_and(|home| Path::new(&home).starts_with(&root)) {
                let cause = format!(
                    "a peer started here could read and change all of \"{}\", which holds your home directory; \
                     start it in a project that is a checkout of its own",
                    quote::inline(&root)
                );
                return Err(Refusal::new(Code::PathNotAllowed, cause));
            }
            Ok(client.peer.root.get_or_init(|| root).clone())
        })
    }

    pub fn seat(&self, directory: String, name: Option<String>, number: u32) -> Result<SessionInfo, Failure> {
        let name = name.as_deref().unwrap_or(DEFAULT_NAME).trim();
        if !(1..=NAME_CHARS_MAX).contains(&name.chars().count()) || name.contains(char::is_control) {
            let cause = format!("a peer's name is one line of 1 to {NAME_CHARS_MAX} characters");
            return Err(to_failure(Refusal::new(Code::InvalidArgument, cause)));
        }
        let root = self.peer.root.get().expect("the peer is confined first");
        Ok(SessionInfo {
            id: format!("peer-{:.12}", Hash::of(format!("{root}\0{name}\0{number}").as_bytes()).to_string()),
            kind: SessionKind::Peer,
            created_at: self.clock.unix_ms(),
            directory,
            parent: None,
            title: Some(if number == 1 { name.into() } else { format!("{name} ({number})") }),
        })
    }

    pub fn peer_paths(&self, tool: &str, arguments: &str) -> Vec<String> {
        match FileTool::parse(tool, arguments) {
            Some(parsed) => parsed.iter().map(|tool| tool.path().into()).collect(),
            None => self.paths_in(tool, arguments).unwrap_or_default(),
        }
    }

    pub fn file_to_load(&self, tool: &str, places: &[Place]) -> Option<String> {
        let place = places.first().filter(|place| tool == "read" && self.check_confined(place).is_ok());
        place.map(|place| place.target.path.clone())
    }

    fn check_confined(&self, Place { target, .. }: &Place) -> Result<()> {
        let path = Path::new(&target.path);
        let is_resolved = path.components().all(|component| component != Component::ParentDir);
        let is_inside = self.peer.root.get().is_some_and(|root| path.starts_with(root));
        if is_resolved && is_inside && !self.is_reserved(&target.path) {
            return Ok(());
        }
        let path = quote::inline(&target.display_path);
        let cause = format!("\"{path:.300}\" is not part of the checkout that this server was started in");
        Err(Refusal::new(Code::PathNotAllowed, cause))
    }

    pub fn run_for_peer(
        &self,
        session: String,
        tool: String,
        arguments: String,
        places: Vec<Place>,
        file: Option<Loaded>,
    ) -> Ticket {
        let position = self.peer.calls.replace(self.peer.calls.get() + 1);
        let call = Call { session, position, id: String::new(), by_program: false };
        self.start(async move |client, cancel| {
            let (done, result) = oneshot::channel();
            client.spawn(async move |client| {
                let _ = done.send(client.run_confined(&call, &tool, &arguments, places, file, cancel).await);
                client.end_call(&call);
            });
            let late = "the call is taking too long and may yet succeed; check before you repeat it";
            let result = client.clock.within(CALL_MS_MAX, result).await.and_then(Result::ok);
            result.unwrap_or_else(|| Err(Refusal::new(Code::OutcomeUnknown, late)))
        })
    }

    async fn run_confined(
        &self,
        call: &Call,
        tool: &str,
        arguments: &str,
        places: Vec<Place>,
        file: Option<Loaded>,
        cancel: Cancel,
    ) -> Result<String> {
        places.iter().try_for_each(|place| self.check_confined(place))?;
        match FileTool::parse(tool, arguments) {
            Some(parsed) => parsed?.run(self, call, &places[0].target, file, &cancel).await,
            None => {
                for place in &places {
                    self.files.views.borrow_mut().take_in(&call.session, &place.target.path);
                }
                tools::run_checked(self.clone(), call.clone(), tool, arguments, places, cancel).await
            }
        }
    }
}
