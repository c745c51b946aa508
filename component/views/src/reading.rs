//! Windows on one version. Once they cover it, it can be the base of a `write`.

use crate::index::Index;
use crate::lines::line_end;
use crate::ranges::Ranges;
use crate::rewrite::Rewrite;
use crate::{Span, Text};

/// Past this, the oldest windows of a reading are forgotten.
const WINDOWS_MAX: usize = 4096;

/// The result of one read.
#[derive(Clone)]
pub(crate) struct Window {
    /// `None` if it cannot leave the reader's context.
    pub receipt: Option<u64>,
    pub bytes: Span,
    /// The lines of it that were not shown in full.
    pub cut: Ranges,
}

impl Window {
    pub fn whole(text: &Text, receipt: Option<u64>) -> Self {
        Self { receipt, bytes: 0..text.len(), cut: Ranges::default() }
    }

    pub fn shown(text: &Text, first_line: usize, lines: &[String], receipt: u64) -> Self {
        let bytes = text.as_bytes();
        let start = match first_line.checked_sub(2) {
            Some(skipped) => Index::new(text).end(skipped),
            None => text.bom().len(),
        };
        let (mut end, mut cut) = (start, Vec::new());
        for shown in lines {
            let span = end..line_end(bytes, end);
            let line = &bytes[span.clone()];
            let line = line.strip_suffix(b"\n").unwrap_or(line);
            end = span.end;
            if line != shown.as_bytes() && line.strip_suffix(b"\r").unwrap_or(line) != shown.as_bytes() {
                cut.push(span);
            }
        }
        Self { receipt: Some(receipt), bytes: start..end, cut: cut.into_iter().collect() }
    }
}

#[derive(Clone)]
pub(crate) struct Reading {
    pub text: Text,
    windows: Vec<Window>,
    /// The reader's own changes since, which `text` includes: their receipts and their bytes.
    changes: Vec<u64>,
    written: Ranges,
}

impl Reading {
    pub fn new(text: &Text, window: Window) -> Self {
        Self { text: text.clone(), windows: vec![window], changes: Vec::new(), written: Ranges::default() }
    }

    pub fn add(&mut self, window: Window) {
        if self.windows.len() == WINDOWS_MAX {
            self.windows.remove(0);
        }
        self.windows.push(window);
    }

    /// The bytes that no window shows in full.
    pub fn unseen(&self) -> Ranges {
        let seen = self.windows.iter().map(|window| Ranges::one(window.bytes.clone()).without(&window.cut));
        let seen = seen.flat_map(|seen| seen.iter().collect::<Vec<_>>()).chain(self.written.iter());
        Ranges::one(self.text.bom().len()..self.text.len()).without(&seen.collect())
    }

    pub fn cut(&self) -> Ranges {
        self.windows.iter().flat_map(|window| window.cut.iter()).collect()
    }

    pub fn is_complete(&self) -> bool {
        self.unseen().is_empty()
    }

    /// Drops windows that left the context. Returns whether what remains is of any use.
    pub fn retain(&mut self, visible: &dyn Fn(u64) -> bool) -> bool {
        self.windows.retain(|window| window.receipt.is_none_or(visible));
        !self.windows.is_empty() && self.changes.iter().all(|&receipt| visible(receipt))
    }

    pub fn change(&mut self, rewrite: &Rewrite, receipt: u64) {
        let shift = rewrite.shift();
        for window in &mut self.windows {
            window.bytes = shift.apply(&window.bytes);
            window.cut = window.cut.shifted(&shift);
        }
        self.written = self.written.shifted(&shift).with(&shift.inserted());
        self.changes.push(receipt);
        self.text = rewrite.after.clone();
    }

    pub fn weight(&self) -> usize {
        let windows = self.windows.iter().map(|window| size_of::<Window>() + window.cut.weight());
        windows.sum::<usize>() + size_of_val(self.changes.as_slice()) + self.written.weight()
    }
}
