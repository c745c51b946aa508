//! The document that a reader believes in: what it was shown, and elsewhere the newest text.

use crate::align::Hunk;
use crate::diff::{Diff, DiffsTo};
use crate::lines::Lines;
use crate::ranges::Ranges;
use crate::rewrite::{Rewrite, SPARE_BYTES};
use crate::{Span, Text};

#[derive(Clone)]
pub(crate) struct Belief {
    pub text: Text,
    /// Bytes that the reader was shown or wrote.
    pub shown: Ranges,
    /// Bytes that others added after its first read, and that it has not been shown.
    pub foreign: Ranges,
    /// Others removed lines after its first read, where it was not looking.
    pub missed_removal: bool,
    pub glimpse: Option<Glimpse>,
}

/// What the reader was shown of one version, where its belief differs from that version.
#[derive(Clone)]
pub(crate) struct Glimpse {
    pub text: Text,
    pub shown: Ranges,
    /// The part of `shown` that the reader had not seen before.
    pub new: Ranges,
}

impl Belief {
    pub fn unshown(text: &Text) -> Self {
        Self {
            text: text.clone(),
            shown: Ranges::default(),
            foreign: Ranges::default(),
            missed_removal: false,
            glimpse: None,
        }
    }

    pub fn whole(text: &Text) -> Self {
        Self { shown: Ranges::one(0..text.len()), ..Self::unshown(text) }
    }

    /// The reader was shown these bytes of a version, with line numbers.
    pub fn show(&mut self, version: &DiffsTo, windows: &Ranges) {
        let earlier = self.glimpse.take().filter(|glimpse| glimpse.text == version.text);
        let diff = (self.text != version.text).then(|| version.since(&self.text));
        self.learn(version, windows, true);
        if let Some(diff) = diff.filter(|_| self.text != version.text) {
            let (shown, new) = earlier.map(|glimpse| (glimpse.shown, glimpse.new)).unwrap_or_default();
            let changed: Ranges = diff.hunks.iter().map(|hunk| diff.new.bytes(&hunk.new)).collect();
            let new = new.with(&changed.without(&changed.without(windows)));
            self.glimpse = Some(Glimpse { text: version.text.clone(), shown: shown.with(windows), new });
        }
    }

    /// The reader changed these places, which it knew, of a version.
    pub fn change(&mut self, version: &DiffsTo, places: &Ranges, rewrite: &Rewrite) {
        self.glimpse = None;
        let anchors = self.learn(version, places, false);
        let shift = if self.text == rewrite.before {
            self.text = rewrite.after.clone();
            rewrite.shift()
        } else {
            let parts = rewrite.shift().0.into_iter().filter_map(|(old, new)| {
                let (from, to) = anchors[..anchors.partition_point(|(from, _)| *from <= old.start)].last()?;
                let start = to + (old.start - from);
                Some((start..start + old.len(), &rewrite.after.as_bytes()[new]))
            });
            let own = Rewrite::replacing(&self.text, parts);
            self.text = own.after.clone();
            own.shift()
        };
        self.shown = self.shown.shifted(&shift);
        self.foreign = self.foreign.shifted(&shift).without(&self.shown);
    }

    /// Returns where each window starts, in the version and in the new belief, if the two differ.
    fn learn(&mut self, version: &DiffsTo, windows: &Ranges, numbered: bool) -> Vec<(usize, usize)> {
        if self.text == version.text {
            self.text = version.text.clone();
            self.shown = self.shown.with(windows);
            self.foreign = self.foreign.without(windows);
            return Vec::new();
        }
        let diff = version.since(&self.text);
        let in_lines =
            |lines: &Lines, bytes: &Ranges| bytes.iter().map(|span| lines.holding(&span)).collect();
        let mut bytes = Vec::with_capacity(version.text.len() + self.text.len().min(SPARE_BYTES));
        bytes.extend_from_slice(version.text.bom());
        let mut patchwork = Patchwork {
            diff: &diff,
            windows: in_lines(&diff.new, windows),
            was_shown: in_lines(&diff.old, &self.shown),
            was_foreign: in_lines(&diff.old, &self.foreign),
            numbered,
            bytes,
            shown: Vec::new(),
            foreign: Vec::new(),
            anchors: Vec::new(),
            missed_removal: self.missed_removal,
        };
        patchwork.sew();
        let Patchwork { mut bytes, shown, foreign, anchors, missed_removal, .. } = patchwork;
        bytes.shrink_to_fit();
        let sewn = Text::derived(bytes);
        let text = if sewn == version.text { version.text.clone() } else { sewn };
        let shown: Ranges = shown.into_iter().collect();
        let foreign = foreign.into_iter().collect::<Ranges>().without(&shown);
        *self = Self { text, shown, foreign, missed_removal, glimpse: None };
        anchors
    }
}

/// A new belief in the making. Its inputs are in lines, and its outputs in bytes.
struct Patchwork<'a> {
    diff: &'a Diff,
    windows: Ranges,
    was_shown: Ranges,
    was_foreign: Ranges,
    /// The reader can tell when a window reaches an end of the file.
    numbered: bool,
    bytes: Vec<u8>,
    shown: Vec<Span>,
    foreign: Vec<Span>,
    anchors: Vec<(usize, usize)>,
    missed_removal: bool,
}

impl Patchwork<'_> {
    fn sew(&mut self) {
        let diff = self.diff;
        let (mut old, mut new) = (0, 0);
        for region in diff.regions() {
            let held = self.was_shown.overlaps(&(region.old.start.saturating_sub(1)..region.old.end + 1));
            for hunk in diff.hunks_of(region) {
                self.unchanged(old..hunk.old.start, new);
                self.changed(hunk, held);
                (old, new) = (hunk.old.end, hunk.new.end);
            }
        }
        self.unchanged(old..diff.old.len(), new);
    }

    fn unchanged(&mut self, old: Span, new: usize) {
        let at = self.take_new(new..new + old.len());
        self.keep_marks(&old, |diff, line| {
            at + diff.new.start(new + (line - old.start)) - diff.new.start(new)
        });
    }

    fn changed(&mut self, hunk: &Hunk, held: bool) {
        let Hunk { old, new } = hunk;
        if self.is_in_sight(hunk) {
            self.take_new(new.clone());
        } else if !held {
            let at = self.take_new(new.clone());
            self.foreign.push(at..self.bytes.len());
            self.missed_removal |= old.len() > new.len();
        } else {
            // Which old lines a window replaces is unknown, so all stay beside it. At worst that costs a
            // conflict, while forgetting one could let an edit of it land somewhere else.
            let mut visible = self.windows.within(new).to_vec().into_iter().peekable();
            let clip = |window: Span| window.start.max(new.start)..window.end.min(new.end);
            if let Some(window) = visible.next_if(|window| window.start < new.start) {
                self.take_new(clip(window));
            }
            let at = self.append(&self.diff.old, old);
            self.keep_marks(old, |diff, line| at + diff.old.start(line) - diff.old.start(old.start));
            for window in visible {
                self.take_new(clip(window));
            }
        }
    }

    /// Whether one window shows all that became of the hunk's old lines.
    fn is_in_sight(&self, Hunk { old, new }: &Hunk) -> bool {
        let total = self.diff.new.len();
        let around = new.start.saturating_sub(1)..total.min(new.end + 1);
        let covered = |lines: &Span| self.windows.covers(lines);
        let bounded = self.numbered || (new.start > 0 && new.end < total);
        (bounded && covered(&around)) || (old.len() <= new.len() && covered(new))
    }

    fn take_new(&mut self, lines: Span) -> usize {
        let new = &self.diff.new;
        let at = self.append(new, &lines);
        let offset =
            |line: usize| at + new.start(line.clamp(lines.start, lines.end)) - new.start(lines.start);
        for window in self.windows.within(&lines) {
            self.shown.push(offset(window.start)..offset(window.end));
            if lines.contains(&window.start) {
                self.anchors.push((new.start(window.start), offset(window.start)));
            }
        }
        at
    }

    fn append(&mut self, source: &Lines, lines: &Span) -> usize {
        let has_body = self.bytes.len() > self.diff.new.text.bom().len();
        if !lines.is_empty() && has_body && !self.bytes.ends_with(b"\n") {
            self.bytes.push(b'\n');
        }
        let at = self.bytes.len();
        self.bytes.extend_from_slice(&source.text.as_bytes()[source.bytes(lines)]);
        at
    }

    fn keep_marks(&mut self, old: &Span, offset: impl Fn(&Diff, usize) -> usize) {
        let offset = |line: usize| offset(self.diff, line.clamp(old.start, old.end));
        for (from, to) in [(&self.was_shown, &mut self.shown), (&self.was_foreign, &mut self.foreign)] {
            to.extend(from.within(old).iter().map(|lines| offset(lines.start)..offset(lines.end)));
        }
    }
}
