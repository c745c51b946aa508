//! Turns what calls read into views.
//!
//! The model's own reads go to the session's view. A program or tool that reads and writes within one call
//! has views of its own, which end with the call.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use shoal_views::Text;
use shoal_wire::{Code, Refusal};

use super::Files;
use crate::api::files::Target;
use crate::api::runtime::Failure;
use crate::api::sessions::Call;
use crate::failure::to_failure;
use crate::{Client, quote};

/// Long enough for a read's result to have reached the model.
const HASH_DELAY_MS: u64 = 10;

/// What one call of the model, and the program that it runs, have read.
#[derive(Default)]
pub struct CallReads {
    /// By call id and path, until that call shows or changes it.
    loaded: BTreeMap<(String, String), Text>,
}

/// The name under which a call has views of its own. No session id holds a NUL.
pub fn call_reader(call: &Call) -> String {
    format!("{}\0{}", call.session, call.position)
}

fn key(call: &Call) -> (String, u64) {
    (call.session.clone(), call.position)
}

impl Files {
    fn take_loaded(&self, call: &Call, path: &str) -> Option<Text> {
        self.calls.borrow_mut().get_mut(&key(call))?.loaded.remove(&(call.id.clone(), path.into()))
    }

    /// The call's own name if it has read the file itself. What a tool loaded and is now changing, it knows whole.
    pub fn own_reader(&self, call: &Call, path: &str) -> Option<String> {
        let reader = call_reader(call);
        let mut views = self.views.borrow_mut();
        if let Some(text) = self.take_loaded(call, path) {
            views.saw_whole(&reader, path, &text);
        }
        views.last_seen(&reader, path).map(|_| reader)
    }
}

impl Client {
    pub fn is_reserved(&self, path: &str) -> bool {
        self.reserved.borrow().iter().any(|directory| Path::new(path).starts_with(directory))
    }

    pub fn check_reachable(&self, target: &Target) -> Result<(), Failure> {
        if self.is_reserved(&target.path) {
            let path = quote::inline(&target.display_path);
            let cause = format!("\"{path}\" is in Shoal's own directory, which tools may not use");
            return Err(to_failure(Refusal::new(Code::PathNotAllowed, cause)));
        }
        Ok(())
    }

    pub fn loaded(&self, call: &Call, path: String, content: Vec<u8>) -> bool {
        let Ok(text) = Text::new(content) else { return false };
        self.loaded_text(call, path, text);
        true
    }

    pub(crate) fn loaded_text(&self, call: &Call, path: String, text: Text) {
        let text = self.files.views.borrow_mut().intern(&path, text);
        self.files
            .calls
            .borrow_mut()
            .entry(key(call))
            .or_default()
            .loaded
            .insert((call.id.clone(), path), text);
    }

    pub(crate) fn has_loaded(&self, call: &Call, path: &str) -> bool {
        let calls = self.files.calls.borrow();
        calls.get(&key(call)).is_some_and(|reads| reads.loaded.contains_key(&(call.id.clone(), path.into())))
    }

    pub fn shown(&self, call: &Call, path: &str, first_line: usize, lines: &[String]) {
        let Some(text) = self.files.take_loaded(call, path) else { return };
        let mut views = self.files.views.borrow_mut();
        if let Ok(session) = self.sessions.get(&call.session) {
            let changed = || views.last_seen(&call.session, path).is_some_and(|seen| seen != text);
            // A partial read must not hide that the session's own command may have changed the file.
            if session.watch.ran_command_since_read(path) && changed() {
                views.require_reread(&call.session, path);
            }
            session.watch.note_read(path);
            session.touches.note_read(path);
        }
        if call.by_program {
            let program = call_reader(call);
            views.saw(&program, path, &text, first_line, lines, call.position);
            views.begin_request(&program);
            views.saw(&call.session, path, &text, 1, &[], call.position);
        } else {
            views.saw(&call.session, path, &text, first_line, lines, call.position);
        }
        // An edit will need the hash, and the model is about to think for far longer than it takes.
        self.spawn(async move |client| {
            client.clock.sleep(HASH_DELAY_MS).await;
            while text.hash_slice().is_none() {
                client.clock.sleep(1).await;
            }
        });
    }

    pub fn shown_absent(&self, call: &Call, path: &str) {
        let mut views = self.files.views.borrow_mut();
        views.end_view(&call_reader(call), path);
        views.saw_absent(&call.session, path);
    }

    pub fn end_call(&self, call: &Call) {
        let mut calls = self.files.calls.borrow_mut();
        if !call.by_program {
            calls.remove(&key(call));
            self.files.views.borrow_mut().end_reader(&call_reader(call));
        } else if let Some(reads) = calls.get_mut(&key(call)) {
            reads.loaded.retain(|(id, _), _| *id != call.id);
        }
    }

    pub fn model_answered(&self, session: &str, intact: Option<Vec<u64>>) {
        let mut views = self.files.views.borrow_mut();
        views.begin_request(session);
        if let Some(intact) = intact.map(BTreeSet::from_iter) {
            views.retain_receipts(session, &|position| intact.contains(&position));
        }
    }
}
