//! What the checkout must hold, now and after any power cut.

use std::collections::BTreeMap;

use shoal_simulation_machine::disk::disk;
use shoal_simulation_machine::fail;

use super::{Attempt, Effect, Model, Verdict, check_order};
use crate::editor;

pub const CHECKOUT: &str = "/simulated/checkout";
pub const SECTIONS: usize = 3;

const LARGE_FILE_LINES: usize = 1_100;

pub fn shared_path(file: usize) -> String {
    format!("{CHECKOUT}/shared-{file}.txt")
}

/// The line that ends a section.
pub fn anchor(section: usize) -> String {
    format!("end of section {section}\n")
}

pub(super) fn create_shared(file: usize, is_large: bool) -> String {
    let section = |section| format!("section {section}\nfirst of {section}\n{}", anchor(section));
    let padding = (0..if is_large { LARGE_FILE_LINES } else { 0 }).map(|line| format!("{line:.>250}\n"));
    let text: String = (0..SECTIONS).map(section).chain(padding).collect();
    editor::replace(&shared_path(file), &text);
    text
}

fn views(path: &str) -> [(Option<String>, String); 2] {
    let text = |bytes: Option<Vec<u8>>| bytes.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    let disk = disk();
    let (current, flushed) = (text(disk.read(path)), text(disk.read_flushed(path)));
    [(current, path.into()), (flushed, format!("{path} as a power cut could leave it"))]
}

impl Model {
    pub(super) fn check_shared(&self, file: usize) {
        for (text, place) in views(&shared_path(file)) {
            let text = text.unwrap_or_else(|| fail(format!("lost: there is no {place}")));
            let (mut rest, mut sections) = (String::new(), vec![Vec::new()]);
            for line in text.split_inclusive('\n') {
                let here = Effect::Insert { file, section: sections.len() - 1 };
                match self.by_token(line.trim_end()).filter(|attempt| attempt.effect == here) {
                    Some(attempt) => sections.last_mut().expect("there is one").push(attempt),
                    None => rest += line,
                }
                sections.extend(line.starts_with("end").then(Vec::new));
            }
            if rest != self.skeletons[file] {
                fail(format!("garbled: {place} holds {text:.600?}"));
            }
            for attempt in self.inserts(file) {
                attempt
                    .expect(sections.iter().flatten().filter(|it| it.token == attempt.token).count(), &place);
            }
            sections.iter().for_each(|section| check_order(section, &place));
        }
    }

    fn inserts(&self, file: usize) -> impl Iterator<Item = &Attempt> {
        self.attempts
            .iter()
            .filter(move |it| matches!(it.effect, Effect::Insert { file: own, .. } if own == file))
    }

    /// The outside saves that their files lack. For a moment one may, so ask when all is quiet.
    pub fn missing_saves(&self) -> Vec<String> {
        let missing = |file| {
            let [(text, _), _] = views(&shared_path(file));
            let saves = self.inserts(file).filter(|attempt| attempt.session.is_none());
            saves
                .map(|it| it.token.clone())
                .filter(move |it| !text.as_ref().is_some_and(|text| text.contains(it)))
        };
        (0..self.skeletons.len()).flat_map(missing).collect()
    }

    /// What each path of the sessions' own files holds, with its owner. One in doubt is left out.
    pub fn arrangement(&self) -> BTreeMap<&str, (Option<usize>, Option<&str>)> {
        let mut paths = BTreeMap::new();
        for attempt in &self.attempts {
            let Effect::Arrange { from, to, content } = &attempt.effect else { continue };
            let (full, empty) = ((attempt.session, Some(content.as_str())), (attempt.session, None));
            for (path, before, after) in [(from, full, empty), (to, empty, full)] {
                let Some(path) = path.as_deref() else { continue };
                match attempt.verdict {
                    Verdict::Applied => paths.insert(path, after),
                    Verdict::NotApplied if !attempt.was_held => paths.insert(path, before),
                    _ => paths.remove(path),
                };
            }
        }
        paths
    }

    pub(super) fn check_arranged(&self) {
        for (path, (_, expected)) in self.arrangement() {
            for (text, place) in views(path) {
                if text.as_deref() != expected {
                    fail(format!("lost: {place} holds {text:?}, and sessions were told {expected:?}"));
                }
            }
        }
        for attempt in self.attempts.iter().filter(|attempt| attempt.verdict == Verdict::Unknown) {
            let Effect::Arrange { from, to: Some(to), content } = &attempt.effect else { continue };
            let found: Vec<_> = from.iter().chain([to]).filter_map(|path| disk().read(path)).collect();
            if found.iter().any(|it| it != content.as_bytes()) || from.is_some() && found.len() != 1 {
                fail(format!("garbled: {} was cut short, and left {found:?}", attempt.token));
            }
        }
    }
}
