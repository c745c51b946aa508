//! Exports [`shoal_core::Client`] as the `shoal` world. Every function only forwards.
#![cfg(target_arch = "wasm32")]

mod delegation;
mod mail;
mod panel;

use std::cell::OnceCell;

use shoal_core::Client;
use shoal_core::api::commands::Invocation;
use shoal_core::api::runtime::{Failure, Ticket};
use shoal_core::api::sessions::Call;
use shoal_core::api::{commands, files, runtime, sessions, shell, tools};

struct Component;

shoal_core::api::export_shoal!(Component);

thread_local! {
    static CLIENT: OnceCell<Client> = const { OnceCell::new() };
}

fn client() -> Client {
    CLIENT.with(|client| client.get().expect("`start` is called first").clone())
}

impl runtime::Guest for Component {
    fn start(options: runtime::Options) {
        assert!(CLIENT.with(|client| client.set(Client::new(options)).is_ok()), "`start` is called once");
    }

    fn read_settings(json: String) -> Result<runtime::Settings, Failure> {
        client().read_settings(&json)
    }

    fn poll(now: runtime::Instant) -> Vec<runtime::Effect> {
        client().poll(now)
    }

    fn handle_reserved(directories: Vec<String>) {
        client().handle_reserved(directories);
    }

    fn handle_connected() {
        client().handle_connected();
    }

    fn handle_bytes(bytes: Vec<u8>) {
        client().handle_bytes(&bytes);
    }

    fn handle_closed(cause: String) {
        client().handle_closed(cause);
    }

    fn cancel(ticket: Ticket) {
        client().cancel(ticket);
    }

    fn shut_down() -> Ticket {
        client().shut_down()
    }

    fn take_done(ticket: Ticket) -> Result<(), Failure> {
        client().take(ticket)
    }

    fn take_text(ticket: Ticket) -> Result<String, Failure> {
        client().take(ticket)
    }
}

impl sessions::Guest for Component {
    fn open(info: sessions::SessionInfo) -> Ticket {
        client().open(info)
    }

    fn close(session: String) {
        client().close(&session);
    }

    fn observe(session: String, event: sessions::SessionEvent) {
        client().observe(&session, event);
    }
}

impl files::Guest for Component {
    fn file_bytes_max() -> u32 {
        shoal_wire::limits::FILE_BYTES_MAX as u32
    }

    fn is_reserved(path: String) -> bool {
        client().is_reserved(&path)
    }

    fn check_reachable(target: files::Target) -> Result<(), Failure> {
        client().check_reachable(&target)
    }

    fn loaded(call: Call, path: String, content: Vec<u8>) -> bool {
        client().loaded(&call, path, content)
    }

    fn terms_for(
        call: Call,
        target: files::Target,
        origin: files::Origin,
        finding: files::Finding,
    ) -> Result<files::Terms, Failure> {
        client().terms_for(&call, &target, origin, finding)
    }

    fn shown(call: Call, path: String, first_line: u32, lines: Vec<String>) {
        client().shown(&call, &path, first_line as usize, &lines);
    }

    fn shown_absent(call: Call, path: String) {
        client().shown_absent(&call, &path);
    }

    fn end_call(call: Call) {
        client().end_call(&call);
    }

    fn model_answered(session: String, intact: Option<Vec<u64>>) {
        client().model_answered(&session, intact);
    }

    fn mutate(
        call: Call,
        target: files::Target,
        change: files::Change,
        basis: files::Basis,
        extent: files::Extent,
    ) -> Ticket {
        client().mutate(call, target, change, basis, extent)
    }

    fn resume_mutation(call: Call, target: files::Target) -> Ticket {
        client().resume_mutation(call, target)
    }

    fn take_mutation(ticket: Ticket) -> Result<files::Mutation, Failure> {
        client().take(ticket)
    }
}

impl tools::Guest for Component {
    fn catalog() -> Vec<tools::Tool> {
        client().catalog()
    }

    fn paths_in(tool: String, arguments: String) -> Result<Vec<String>, Failure> {
        client().paths_in(&tool, &arguments)
    }

    fn run(call: Call, tool: String, arguments: String, places: Vec<tools::Place>) -> Ticket {
        client().run_tool(call, tool, arguments, places)
    }
}

impl shell::Guest for Component {
    fn mounts(session: Option<String>, writable_root: Option<String>) -> Ticket {
        client().mounts(session, writable_root)
    }

    fn take_mounts(ticket: Ticket) -> Result<Vec<shell::Mount>, Failure> {
        client().take(ticket)
    }

    fn writes_around(tool: String) -> bool {
        client().writes_around(&tool)
    }

    fn needs_review(command: String) -> bool {
        client().needs_review(&command)
    }

    fn check_strict_tool(tool: String, shadowed: bool) -> Result<(), Failure> {
        client().check_strict_tool(&tool, shadowed)
    }

    fn check_strict_plugins(modules: Vec<String>) -> Result<(), Failure> {
        client().check_strict_plugins(&modules)
    }

    fn review_command(session: String, command: String, directory: String) -> Ticket {
        client().review_command(session, command, directory)
    }

    fn begin_command(call: Call, command: Option<String>) -> Ticket {
        client().begin_command(call, command)
    }

    fn end_command(call: Call, goes_on: bool) -> Ticket {
        client().end_command(call, goes_on)
    }

    fn end_job(call: Call) {
        client().end_job(call);
    }
}

impl commands::Guest for Component {
    fn status(invocation: Invocation) -> Ticket {
        client().status(invocation)
    }

    fn log(invocation: Invocation, query: commands::LogQuery) -> Ticket {
        client().log(invocation, query)
    }

    fn diff(invocation: Invocation, subject: commands::DiffSubject, for_terminal: bool) -> Ticket {
        client().diff(invocation, subject, for_terminal)
    }

    fn restore(invocation: Invocation, request: commands::RestoreRequest) -> Ticket {
        client().restore(invocation, request)
    }

    fn undo(invocation: Invocation, session: String) -> Ticket {
        client().undo(invocation, session)
    }

    fn take_repair(ticket: Ticket) -> Result<commands::Repair, Failure> {
        client().take(ticket)
    }

    fn release(invocation: Invocation, holder: commands::Holder) -> Ticket {
        client().release(invocation, holder)
    }

    fn recover(invocation: Invocation, path: Option<String>, choice: Option<commands::Choice>) -> Ticket {
        client().recover(invocation, path, choice)
    }

    fn forget(invocation: Invocation, path: String) -> Ticket {
        client().forget(invocation, path)
    }

    fn stop() -> Ticket {
        client().stop()
    }
}
