//! One reader's view of one file.

use crate::diff::DiffsTo;
use crate::knowledge::{Carrier, Knowledge};
use crate::plan::{Effect, Plan};
use crate::ranges::Ranges;
use crate::reading::{Reading, Window};
use crate::trail::Trail;
use crate::{LINES_MAX, Text};

pub(crate) struct View {
    /// What the model knew when it made the calls that are now running, plus their changes.
    pub known: Knowledge,
    /// What it will know at its next request, if results are on their way to it.
    pub next: Option<Knowledge>,
    pub last_seen: Text,
    pub trail: Trail,
}

impl View {
    pub fn new(text: &Text) -> Self {
        Self { known: Knowledge::nothing(text), next: None, last_seen: text.clone(), trail: Trail::new(text) }
    }

    pub fn each_knowledge(&mut self) -> impl Iterator<Item = &mut Knowledge> {
        std::iter::once(&mut self.known).chain(&mut self.next)
    }

    /// Whether going on to `current`, and adding so many lines, could take a comparison of long texts.
    pub fn is_outgrown_by(&self, current: &Text, added_lines: usize) -> bool {
        let (texts, _) = self.holdings();
        let has_foreign =
            std::iter::once(&self.known).chain(&self.next).any(|it| !it.belief.foreign.is_empty());
        let knows_others = has_foreign || self.trail.has_theirs() || texts.iter().any(|text| text != current);
        knows_others && (added_lines > LINES_MAX || current.is_long() || texts.iter().any(Text::is_long))
    }

    fn upcoming(&mut self) -> &mut Knowledge {
        self.next.get_or_insert_with(|| self.known.clone())
    }

    fn advance(&mut self, version: &DiffsTo) {
        if self.trail.advance(version) {
            self.each_knowledge().for_each(Knowledge::forget_readings);
        }
    }

    pub fn read(&mut self, text: &Text, window: Window) {
        let version = DiffsTo::new(text);
        self.advance(&version);
        self.upcoming().read(&version, window);
        self.last_seen = text.clone();
    }

    /// A rejection quotes these bytes of a version.
    pub fn quote(&mut self, text: &Text, windows: &Ranges) {
        let version = DiffsTo::new(text);
        self.advance(&version);
        self.upcoming().belief.show(&version, windows);
    }

    pub fn own_command_changed(&mut self, before: &Text, after: &Text) {
        self.advance(&DiffsTo::new(before));
        self.trail.at = after.clone();
        self.each_knowledge().for_each(Knowledge::forget_readings);
    }

    pub fn begin_request(&mut self) {
        if let Some(next) = self.next.take() {
            self.known = next;
        }
    }

    pub fn commit(&mut self, plan: &Plan, receipt: u64) {
        self.advance(&plan.current);
        match &plan.effect {
            Effect::Edit { places, intended } => {
                let mut carrier = Carrier::new(intended.as_ref().unwrap_or(&plan.rewrite));
                for knowledge in self.each_knowledge() {
                    match intended {
                        Some(own) if own.before == knowledge.belief.text => {
                            knowledge.belief.change(&DiffsTo::new(&own.before), places, own);
                        }
                        // It is about to be shown a version that has the change.
                        Some(_) => {}
                        None => knowledge.belief.change(&plan.current, places, &plan.rewrite),
                    }
                    knowledge.carry(&mut carrier, receipt);
                }
            }
            Effect::Write { intended } => {
                (self.known, self.next) = (Knowledge::whole(intended, Some(receipt)), None);
            }
            Effect::Delete => {}
        }
        self.trail.record_own(&plan.rewrite);
        self.last_seen = plan.rewrite.after.clone();
    }

    /// The texts that it keeps alive, and the size of the rest.
    pub fn holdings(&self) -> (Vec<Text>, usize) {
        let mut texts = vec![self.last_seen.clone(), self.trail.at.clone()];
        let mut rest = size_of::<Self>() + self.trail.weight();
        for knowledge in std::iter::once(&self.known).chain(&self.next) {
            texts.push(knowledge.belief.text.clone());
            texts.extend(knowledge.belief.glimpse.iter().map(|glimpse| glimpse.text.clone()));
            texts.extend(knowledge.readings().map(|reading| reading.text.clone()));
            rest += knowledge.belief.shown.weight() + knowledge.belief.foreign.weight();
            rest += knowledge.readings().map(Reading::weight).sum::<usize>();
        }
        (texts, rest)
    }
}
