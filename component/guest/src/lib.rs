//! Exports [`shoal_core::Client`] as the `shoal` world. Every function only forwards.
#![cfg(target_arch = "wasm32")]

use std::cell::OnceCell;

use shoal_core::Client;
use shoal_core::api::runtime::{Failure, Ticket};
use shoal_core::api::sessions::Call;
use shoal_core::api::{commands, files, runtime, sessions, shell};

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

    fn has_loaded(call: Call, path: String) -> bool {
        client().has_loaded(&call, &path)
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

    fn mutate(call: Call, target: files::Target, change: files::Change, basis: files::Basis, extent: files::Extent) -> Ticket {
        client().mutate(call, target, change, basis, extent)
    }

    fn resume_mutation(call: Call, target: files::Target) -> Ticket {
        client().resume_mutation(call, target)
    }

    fn take_mutation(ticket: Ticket) -> Result<files::Mutation, Failure> {
        client().take(ticket)
    }
}

impl shell::Guest for Component {
    fn mounts(writable_root: Option<String>) -> Vec<shell::Mount> {
        client().mounts(writable_root.as_deref())
    }
}

impl commands::Guest for Component {
    fn status(invocation: commands::Invocation) -> Ticket {
        client().status(invocation)
    }

    fn stop() -> Ticket {
        client().stop()
    }
}
