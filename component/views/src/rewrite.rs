//! A new version of a text, with the splices that lead to it.

use shoal_wire::limits::SPLICES_MAX;
use shoal_wire::{Splice, common_prefix, common_suffix};

use crate::diff::Diff;
use crate::lines::{Lines, line_end, line_start};
use crate::ranges::Shift;
use crate::{Span, Text};

/// Room for a usual change, so that it does not cause a second copy of the whole text.
pub(crate) const SPARE_BYTES: usize = 16 << 10;

#[derive(Clone)]
pub(crate) struct Rewrite {
    pub before: Text,
    pub after: Text,
    /// As many as it takes. See [`Self::for_writer`].
    pub splices: Vec<Splice>,
}

impl Rewrite {
    pub fn unchanged(text: &Text) -> Self {
        Self { before: text.clone(), after: text.clone(), splices: Vec::new() }
    }

    /// Replaces ascending ranges of `before`.
    pub fn replacing<B: AsRef<[u8]>>(before: &Text, parts: impl IntoIterator<Item = (Span, B)>) -> Self {
        let (mut splices, mut inserted) = (Vec::new(), Vec::new());
        for (span, new) in parts {
            if let Some((splice, new)) = narrowed(before, span, new.as_ref()) {
                splices.push(splice);
                inserted.extend_from_slice(new);
            }
        }
        match (!splices.is_empty()).then(|| before.spliced(&splices, &inserted)).flatten() {
            Some(after) => Self { before: before.clone(), after, splices },
            None => Self::unchanged(before),
        }
    }

    /// Finds the splices that lead to a version that exists already.
    pub fn between(before: &Text, after: &Text) -> Self {
        let Diff { old, new, hunks, .. } = Diff::exact(before, after);
        let splices =
            hunks.iter().filter_map(|hunk| narrowed(before, old.bytes(&hunk.old), new.raw(&hunk.new)));
        let splices: Vec<Splice> = splices.map(|(splice, _)| splice).collect();
        let after = if splices.is_empty() { before } else { after };
        Self { before: before.clone(), after: after.clone(), splices }
    }

    pub fn shift(&self) -> Shift {
        Shift::new(&self.splices)
    }

    /// The splices, joined until one request holds them, and their bytes.
    pub fn for_writer(&self) -> (Vec<Splice>, Text) {
        if self.before.len() == 0 {
            return (self.splices.clone(), self.after.clone());
        }
        let Shift(pairs) = self.shift();
        let mut inserted = Vec::new();
        let splices = pairs.chunks(pairs.len().div_ceil(SPLICES_MAX).max(1)).map(|group| {
            let (first, last) = (&group[0], &group[group.len() - 1]);
            let new = &self.after.as_bytes()[first.1.start..last.1.end];
            inserted.extend_from_slice(new);
            Splice { at: first.0.start, removed: last.0.end - first.0.start, inserted: new.len() }
        });
        (splices.collect(), Text::derived(inserted))
    }

    /// The whole lines around each change, before and after, with `context` more on each side.
    pub fn passages(&self, context: usize) -> Vec<(&[u8], &[u8])> {
        let (before, after) = (self.before.as_bytes(), self.after.as_bytes());
        let Shift(pairs) = self.shift();
        let mut spans: Vec<(Span, Span)> = Vec::new();
        let (mut own_line_end, mut end) = (0, 0);
        for (old, new) in pairs {
            let covered = spans.last().map_or(0, |(old, _)| old.end);
            let mut start = old.start;
            if start > covered {
                start = covered + line_start(&before[covered..], start - covered);
                for _ in 0..context {
                    start = covered + line_start(&before[covered..], (start - covered).saturating_sub(1));
                }
            }
            // One long line may hold many splices, and is searched once.
            if old.end >= own_line_end {
                own_line_end = line_end(before, old.end);
                end = (0..context).fold(own_line_end, |at, _| line_end(before, at));
            }
            let new_end = new.end + (end - old.end);
            match spans.last_mut() {
                Some(last) if start <= covered => (last.0.end, last.1.end) = (end, new_end),
                _ => spans.push((start..end, new.start - (old.start - start)..new_end)),
            }
        }
        let skip_bom = |text: &Text, span: Span| span.start.max(text.bom().len()).min(span.end)..span.end;
        let slices = spans
            .into_iter()
            .map(|(old, new)| (&before[skip_bom(&self.before, old)], &after[skip_bom(&self.after, new)]));
        slices.collect()
    }
}

/// The splice that puts `new` in place of `span`, less what they share at each end.
fn narrowed<'a>(before: &Text, span: Span, new: &'a [u8]) -> Option<(Splice, &'a [u8])> {
    let old = &before.as_bytes()[span.clone()];
    let head = common_prefix(old, new);
    let (old, new) = (&old[head..], &new[head..]);
    let tail = common_suffix(old, new);
    let splice = Splice { at: span.start + head, removed: old.len() - tail, inserted: new.len() - tail };
    (splice.removed + splice.inserted > 0).then_some((splice, &new[..splice.inserted]))
}

/// Builds a new version line by line, remembering which bytes the source already has.
pub(crate) struct Builder<'a> {
    source: &'a Lines,
    bytes: Vec<u8>,
    /// Runs of the source that stay, each with its offset in `bytes`.
    kept: Vec<(Span, usize)>,
    last_line: Span,
}

impl<'a> Builder<'a> {
    pub fn new(source: &'a Lines, bom: &[u8]) -> Self {
        let mut bytes = Vec::with_capacity(source.text.len() + SPARE_BYTES);
        bytes.extend_from_slice(bom);
        Self { source, bytes, kept: Vec::new(), last_line: 0..0 }
    }

    pub fn add(&mut self, line: &[u8], ending: &[u8]) {
        self.last_line = self.bytes.len()..self.bytes.len() + line.len();
        self.bytes.extend_from_slice(line);
        self.bytes.extend_from_slice(ending);
    }

    /// Takes a line of the source, with `ending` or else its own.
    pub fn keep(&mut self, line: usize, ending: Option<&[u8]>) {
        let (source, at) = (self.source, self.bytes.len());
        let own = source.ending(line);
        let ending = ending.unwrap_or_else(|| if own.is_empty() { source.ending_near(line) } else { own });
        self.add(source.get(line), ending);
        let start = source.start(line);
        let end = start + source.get(line).len() + if ending == own { own.len() } else { 0 };
        self.record(start..end, at);
    }

    /// Takes lines of the source with their own endings.
    pub fn keep_all(&mut self, lines: Span) {
        let Some(last) = lines.clone().last() else { return };
        let above = lines.start..last;
        self.record(self.source.bytes(&above), self.bytes.len());
        self.bytes.extend_from_slice(self.source.raw(&above));
        self.keep(last, None);
    }

    fn record(&mut self, Span { start, end }: Span, at: usize) {
        match self.kept.last_mut() {
            Some((run, run_at)) if run.end == start && *run_at + run.len() == at => run.end = end,
            _ => self.kept.push((start..end, at)),
        }
    }

    pub fn finish(mut self, lacks_final_newline: bool) -> Rewrite {
        // An empty last line is nothing but its newline.
        if lacks_final_newline && !self.last_line.is_empty() {
            self.bytes.truncate(self.last_line.end);
            if let Some((run, at)) = self.kept.last_mut() {
                run.end = run.end.min(run.start + (self.bytes.len() - *at));
            }
        }
        let before = &self.source.text;
        self.kept.push((before.len()..before.len(), self.bytes.len()));
        let (mut old, mut new, mut splices) = (0, 0, Vec::new());
        for (run, at) in self.kept {
            splices.extend(narrowed(before, old..run.start, &self.bytes[new..at]).map(|(splice, _)| splice));
            (old, new) = (run.end, at + run.len());
        }
        self.bytes.shrink_to_fit();
        let after = Text::derived(self.bytes);
        if after == *before {
            return Rewrite::unchanged(before);
        }
        Rewrite { before: before.clone(), after, splices }
    }
}
