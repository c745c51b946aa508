//! Every reader's views, under one memory bound.

use std::collections::{BTreeMap, BTreeSet};

use crate::knowledge::Knowledge;
use crate::ledger::{Charge, Ledger};
use crate::plan::{Change, Context, Plan};
use crate::reading::Window;
use crate::rejection::{Lesson, Rejection};
use crate::view::View;
use crate::{Text, delete, edit, write};

const DEFAULT_BYTES_MAX: usize = 192 << 20;

/// A reader is a session, or one call of a program. Past the bound, the least recently used views go.
pub struct Views {
    readers: BTreeMap<String, Reader>,
    latest: BTreeMap<String, (Text, Charge)>,
    ledger: Ledger,
    bytes_max: usize,
}

#[derive(Default)]
struct Reader {
    views: BTreeMap<String, (View, Charge)>,
    /// Paths whose results the model has yet to see.
    pending: BTreeSet<String>,
}

impl Default for Views {
    fn default() -> Self {
        Self::with_limit(DEFAULT_BYTES_MAX)
    }
}

impl Views {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn with_limit(bytes_max: usize) -> Self {
        Self { readers: BTreeMap::new(), latest: BTreeMap::new(), ledger: Ledger::default(), bytes_max }
    }

    /// The memory in use. A text that many views share counts once.
    pub fn bytes(&self) -> usize {
        self.ledger.bytes
    }

    /// Remembers the newest bytes seen of a path, and returns the shared copy if they are unchanged.
    pub fn intern(&mut self, path: &str, text: Text) -> Text {
        let text = self.forget_latest(path).filter(|known| *known == text).unwrap_or(text);
        let charge = self.ledger.charge(None, path, vec![text.clone()], 0);
        self.latest.insert(path.into(), (text.clone(), charge));
        self.evict(path);
        text
    }

    pub fn latest(&self, path: &str) -> Option<Text> {
        self.latest.get(path).map(|(text, _)| text.clone())
    }

    /// A read showed these lines, from `first_line` counted from 1. They are known from the next request on.
    pub fn saw(
        &mut self,
        reader: &str,
        path: &str,
        text: &Text,
        first_line: usize,
        lines: &[String],
        receipt: u64,
    ) {
        let view = self.take(reader, path).filter(|view| !view.is_outgrown_by(text, 0));
        let mut view = view.unwrap_or_else(|| View::new(text));
        view.read(text, Window::shown(text, first_line, lines, receipt));
        self.put(reader, path, view);
    }

    /// A program read the file. It knows it at once.
    pub fn saw_whole(&mut self, reader: &str, path: &str, text: &Text) {
        self.end_view(reader, path);
        self.put(reader, path, View { known: Knowledge::whole(text, None), ..View::new(text) });
    }

    /// A read found no file.
    pub fn saw_absent(&mut self, reader: &str, path: &str) {
        self.end_view(reader, path);
        self.forget_latest(path);
    }

    /// The model is asked again, and so sees the results of its last calls.
    pub fn begin_request(&mut self, reader: &str) {
        let pending = self.readers.get_mut(reader).map(|reader| std::mem::take(&mut reader.pending));
        for path in pending.unwrap_or_default() {
            self.update(reader, &path, View::begin_request);
        }
    }

    /// As [`Self::begin_request`], for one file.
    pub fn take_in(&mut self, reader: &str, path: &str) {
        self.update(reader, path, View::begin_request);
    }

    /// Reads or changes were pruned from the model's context, all but those that are `visible`.
    pub fn retain_receipts(&mut self, reader: &str, visible: &dyn Fn(u64) -> bool) {
        let Some(own) = self.readers.get_mut(reader) else { return };
        for (view, charge) in own.views.values_mut() {
            view.each_knowledge().for_each(|knowledge| knowledge.retain(visible));
            self.ledger.replace_texts(charge, view.holdings().0);
        }
    }

    /// The next `write` needs a new read. Edits go on.
    pub fn require_reread(&mut self, reader: &str, path: &str) {
        self.update(reader, path, |view| view.each_knowledge().for_each(Knowledge::forget_readings));
    }

    /// The reader's own command made this change. As [`Self::require_reread`], but a write may take it back.
    pub fn own_command_changed(&mut self, reader: &str, path: &str, before: &Text, after: &Text) {
        if self.view(reader, path).is_some_and(|view| view.is_outgrown_by(before, 0)) {
            return self.end_view(reader, path);
        }
        self.update(reader, path, |view| view.own_command_changed(before, after));
    }

    pub fn end_view(&mut self, reader: &str, path: &str) {
        self.take(reader, path);
    }

    pub fn end_reader(&mut self, reader: &str) {
        for (_, charge) in self.readers.remove(reader).unwrap_or_default().views.into_values() {
            self.ledger.refund(charge);
        }
    }

    /// The version of the file that the reader last read or produced.
    pub fn last_seen(&self, reader: &str, path: &str) -> Option<Text> {
        self.view(reader, path).map(|view| view.last_seen.clone())
    }

    pub fn paths(&self, reader: &str) -> Vec<String> {
        self.readers.get(reader).map(|reader| reader.views.keys().cloned().collect()).unwrap_or_default()
    }

    /// Works out what a change does to `current`, which is `None` if there is no file.
    pub fn plan(
        &self,
        reader: &str,
        path: &str,
        current: Option<&Text>,
        change: &Change,
        cx: &Context,
    ) -> Result<Plan, Rejection> {
        match (change, current, self.view(reader, path)) {
            (Change::Write { content }, None, None) => write::create(content, cx),
            (Change::Write { .. }, None, Some(_)) => Err(Rejection::deleted(cx)),
            (Change::Edit { .. }, None, _) => Err(Rejection::not_found("edit", cx)),
            (Change::Delete, None, _) => Err(Rejection::not_found("delete", cx)),
            (_, Some(_), None) => Err(Rejection::unread(cx)),
            (Change::Write { content }, Some(current), Some(view)) => write::plan(view, current, content, cx),
            (Change::Delete, Some(current), Some(view)) => delete::plan(view, current, cx),
            (&Change::Edit { old, new, replace_all }, Some(current), Some(view)) => {
                edit::plan(view, current, old, new, replace_all, cx)
            }
        }
    }

    /// The plan was published, or had nothing to change.
    pub fn commit(&mut self, reader: &str, path: &str, plan: &Plan, receipt: u64) {
        let Some(result) = &plan.result else { return self.saw_absent(reader, path) };
        let mut view = self.take(reader, path).unwrap_or_else(|| View::new(&plan.current.text));
        view.commit(plan, receipt);
        self.forget_latest(path);
        self.intern(path, result.clone());
        self.put(reader, path, view);
    }

    /// The model will be shown this rejection.
    pub fn reject(&mut self, reader: &str, path: &str, rejection: &Rejection) {
        match &rejection.lesson {
            Lesson::Nothing => {}
            Lesson::Outgrown => self.end_view(reader, path),
            Lesson::Absent => self.saw_absent(reader, path),
            Lesson::Quoted(text, windows) => self.update(reader, path, |view| view.quote(text, windows)),
        }
    }

    fn view(&self, reader: &str, path: &str) -> Option<&View> {
        self.readers.get(reader)?.views.get(path).map(|(view, _)| view)
    }

    fn update(&mut self, reader: &str, path: &str, change: impl FnOnce(&mut View)) {
        if let Some(mut view) = self.take(reader, path) {
            change(&mut view);
            self.put(reader, path, view);
        }
    }

    fn take(&mut self, reader: &str, path: &str) -> Option<View> {
        let own = self.readers.get_mut(reader)?;
        let (view, charge) = own.views.remove(path)?;
        own.pending.remove(path);
        if own.views.is_empty() {
            self.readers.remove(reader);
        }
        self.ledger.refund(charge);
        Some(view)
    }

    fn put(&mut self, reader: &str, path: &str, view: View) {
        let (texts, rest) = view.holdings();
        let charge = self.ledger.charge(Some(reader), path, texts, rest);
        let own = self.readers.entry(reader.into()).or_default();
        if view.next.is_some() {
            own.pending.insert(path.into());
        }
        own.views.insert(path.into(), (view, charge));
        self.evict(path);
    }

    fn forget_latest(&mut self, path: &str) -> Option<Text> {
        let (text, charge) = self.latest.remove(path)?;
        self.ledger.refund(charge);
        Some(text)
    }

    /// Spares the newest bytes of the path in use, and the view of it that was used last.
    fn evict(&mut self, in_use: &str) {
        if self.ledger.bytes <= self.bytes_max {
            return;
        }
        let spared =
            self.ledger.by_age.values().rfind(|(reader, path)| reader.is_some() && path == in_use).cloned();
        while self.ledger.bytes > self.bytes_max {
            let mut entries = self.ledger.by_age.values();
            let oldest = entries
                .find(|&entry| entry.1 != in_use || (entry.0.is_some() && Some(entry) != spared.as_ref()));
            match oldest.cloned() {
                Some((Some(reader), path)) => self.end_view(&reader, &path),
                Some((None, path)) => drop(self.forget_latest(&path)),
                None => return,
            }
        }
    }
}
