//! What a reader knows of one file at one moment.

use crate::Text;
use crate::belief::Belief;
use crate::diff::{Diff, DiffsTo};
use crate::merge::{Beside, merge};
use crate::ranges::Ranges;
use crate::reading::{Reading, Window};
use crate::rewrite::Rewrite;

/// Older complete readings serve when newer ones leave the context.
const BASES_MAX: usize = 4;

/// Why a reader that had a base has none.
#[derive(Clone, Copy)]
pub(crate) enum Lapse {
    Pruned,
    Outdated,
}

#[derive(Clone)]
pub(crate) struct Knowledge {
    /// What edits are checked against.
    pub belief: Belief,
    /// Complete readings, oldest first.
    bases: Vec<Reading>,
    /// The version that windows are adding up on.
    pub partial: Option<Reading>,
    pub lapse: Option<Lapse>,
}

impl Knowledge {
    pub fn nothing(text: &Text) -> Self {
        Self { belief: Belief::unshown(text), bases: Vec::new(), partial: None, lapse: None }
    }

    pub fn whole(text: &Text, receipt: Option<u64>) -> Self {
        let bases = vec![Reading::new(text, Window::whole(text, receipt))];
        Self { belief: Belief::whole(text), bases, partial: None, lapse: None }
    }

    pub fn base(&self) -> Option<&Text> {
        self.bases.last().map(|base| &base.text)
    }

    pub fn readings(&self) -> impl Iterator<Item = &Reading> {
        self.bases.iter().chain(&self.partial)
    }

    pub fn read(&mut self, version: &DiffsTo, window: Window) {
        let text = &version.text;
        for base in self.bases.iter_mut().filter(|base| base.text == *text) {
            base.text = text.clone();
            base.add(window.clone());
        }
        let shown = Ranges::one(window.bytes.clone());
        let reading = match self.partial.take().filter(|partial| partial.text == *text) {
            Some(mut partial) => {
                partial.add(window);
                partial
            }
            None => Reading::new(text, window),
        };
        let unseen = reading.unseen();
        if unseen.without(&reading.cut()).is_empty() {
            self.belief = Belief::whole(text);
        } else {
            self.belief.show(version, &shown);
        }
        if unseen.is_empty() {
            if self.bases.len() == BASES_MAX {
                self.bases.remove(0);
            }
            self.bases.push(reading);
            self.lapse = None;
        } else {
            self.partial = Some(reading);
        }
    }

    pub fn retain(&mut self, visible: &dyn Fn(u64) -> bool) {
        let had_any = self.readings().next().is_some();
        self.partial.take_if(|partial| !partial.retain(visible));
        self.bases.retain_mut(|base| base.retain(visible));
        let broken = self.bases.extract_if(.., |base| !base.is_complete()).last();
        if broken
            .as_ref()
            .is_some_and(|broken| self.partial.as_ref().is_none_or(|own| own.text == broken.text))
        {
            self.partial = broken;
        }
        if had_any && self.readings().next().is_none() {
            self.lapse = Some(Lapse::Pruned);
        }
    }

    pub fn forget_readings(&mut self) {
        (self.bases, self.partial, self.lapse) = (Vec::new(), None, Some(Lapse::Outdated));
    }

    /// Applies the reader's own edit to each reading. One where it has no certain place is no base any more.
    pub fn carry(&mut self, carrier: &mut Carrier, receipt: u64) {
        let had_base = !self.bases.is_empty();
        self.bases.retain_mut(|base| carrier.onto(&base.text).map(|own| base.change(own, receipt)).is_some());
        // Further windows will show the new version, so an older one can never be completed.
        self.partial.take_if(|partial| partial.text != carrier.edit.before);
        if let Some(partial) = &mut self.partial {
            partial.change(carrier.edit, receipt);
        }
        if had_base && self.bases.is_empty() {
            self.lapse = Some(Lapse::Outdated);
        }
    }
}

/// Places one edit in other versions, once for each.
pub(crate) struct Carrier<'a> {
    edit: &'a Rewrite,
    diff: Option<Diff>,
    tried: Vec<(Text, Option<Rewrite>)>,
}

impl<'a> Carrier<'a> {
    pub fn new(edit: &'a Rewrite) -> Self {
        Self { edit, diff: None, tried: Vec::new() }
    }

    fn onto(&mut self, text: &Text) -> Option<&Rewrite> {
        let Rewrite { before, after, .. } = self.edit;
        if text == before {
            return Some(self.edit);
        }
        let index = self.tried.iter().position(|(tried, _)| tried == text).unwrap_or_else(|| {
            let mine = self.diff.get_or_insert_with(|| Diff::new(before, after));
            let merged = merge(mine, &Diff::new(before, text), Beside::Keep);
            self.tried.push((text.clone(), merged.is_clean().then_some(merged.rewrite)));
            self.tried.len() - 1
        });
        self.tried[index].1.as_ref()
    }
}
