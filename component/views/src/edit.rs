//! Plans an `edit`: exact text, at the place that the reader meant.

use shoal_wire::Code;

use crate::align::Hunk;
use crate::belief::Belief;
use crate::diff::{Diff, DiffsTo};
use crate::index::count_newlines;
use crate::lines::{Lines, is_distinctive, line_end, split};
use crate::matches::{MATCHES_MAX, find, replace};
use crate::merge::{Beside, merge};
use crate::plan::{Context, Effect, Plan};
use crate::ranges::{Ranges, overlap};
use crate::regions::Region;
use crate::rejection::{Clash, Rejection};
use crate::rewrite::Rewrite;
use crate::text::display;
use crate::view::View;
use crate::{Set, Span, Text};

/// A conflict could not quote more places than this anyway.
const PLACES_MAX: usize = 64;

pub(crate) fn plan(
    view: &View,
    current: &Text,
    old: &str,
    new: &str,
    replace_all: bool,
    cx: &Context,
) -> Result<Plan, Rejection> {
    let (old, new) = (&display(old.as_bytes()), &display(new.as_bytes()));
    if old.is_empty() {
        return Err(Rejection::new(Code::InvalidArgument, "old_string must be a non-empty string".into()));
    }
    let belief = &view.known.belief;
    let edit = Edit { belief, current: DiffsTo::new(current), found: find(current, old), old, new, cx };
    edit.check_size(current, &edit.found, replace_all)?;
    let places = if replace_all { edit.found.len().max(1) } else { 1 };
    if view.is_outgrown_by(current, count_newlines(new.as_bytes()) * places) {
        return Err(Rejection::too_long("edit", cx));
    }
    let stale = belief.text != *current;
    let believed = if stale { find(&belief.text, old) } else { Vec::new() };
    let objection = match (replace_all, stale) {
        (true, _) => edit.check_all(&believed, stale),
        (false, true) => edit.check_one(&believed),
        (false, false) => None,
    };
    if let Some(objection) = objection {
        let Some(intended) = edit.already_made(&believed, replace_all) else {
            return Err(objection);
        };
        let effect = Effect::Edit { places: believed.into_iter().collect(), intended: Some(intended) };
        let plan = Plan::new(edit.current, Rewrite::unchanged(current), effect, &view.last_seen);
        return Ok(Plan { shared: true, ..plan });
    }
    edit.check_count(replace_all)?;
    let rewrite = replace(current, &edit.found, new);
    Rejection::check_size(rewrite.after.len(), "edit", cx)?;
    edit.check_doubles(&rewrite, stale)?;
    let effect = Effect::Edit { places: edit.found.into_iter().collect(), intended: None };
    Ok(Plan::new(edit.current, rewrite, effect, &view.last_seen))
}

struct Edit<'a> {
    belief: &'a Belief,
    current: DiffsTo,
    /// The matches in the current version.
    found: Vec<Span>,
    old: &'a str,
    new: &'a str,
    cx: &'a Context<'a>,
}

impl Edit<'_> {
    /// Refuses before any memory is spent on the result.
    fn check_size(&self, text: &Text, matches: &[Span], replace_all: bool) -> Result<(), Rejection> {
        let matches = &matches[..if replace_all { matches.len() } else { matches.len().min(1) }];
        if matches.len() > MATCHES_MAX {
            let cause = format!("old_string matches more than the limit of {MATCHES_MAX} times");
            return Err(Rejection::cannot(Code::PayloadTooLarge, "edit", &cause, self.cx));
        }
        let kept = text.len() - matches.iter().map(Span::len).sum::<usize>();
        Rejection::check_size(
            kept.saturating_add(self.new.len().saturating_mul(matches.len())),
            "edit",
            self.cx,
        )
    }

    fn check_count(&self, replace_all: bool) -> Result<(), Rejection> {
        let path = self.cx.display_path;
        let count = match self.found.len() {
            0 => {
                let text = format!("old_string was not found in \"{path}\"");
                return Err(Rejection::new(Code::FsEditNotFound, text));
            }
            count if count == 1 || replace_all => return Ok(()),
            count if count > MATCHES_MAX => format!("more than {MATCHES_MAX}"),
            count => count.to_string(),
        };
        let advice = "provide a more specific old_string or set replace_all to true";
        let text = format!("old_string matched {count} times in \"{path}\"; {advice}");
        Err(Rejection::new(Code::FsAmbiguousEdit, text))
    }

    /// Text that the reader was shown must still be the only match, in the same place.
    fn check_one(&self, believed: &[Span]) -> Option<Rejection> {
        let shown: Vec<&Span> = believed.iter().filter(|span| self.belief.shown.overlaps(span)).collect();
        if shown.is_empty() || (believed.len() > 1 && self.found.len() > 1) {
            return None;
        }
        let diff = self.current.since(&self.belief.text);
        let (mut places, mut causes, mut moved) = (Vec::new(), Vec::new(), false);
        for span in shown.iter().take(PLACES_MAX) {
            let lines = diff.old.holding(span);
            let start = diff.new_line(lines.start);
            places.push(start..diff.new_line(lines.end - 1).max(start) + 1);
            for region in self.obstacles(&diff, span) {
                causes.extend(diff.hunks_of(region).iter().map(|hunk| hunk.new.clone()));
                moved |= region.moved;
            }
        }
        // Text seen in this very version needs no alignment, though a move may yet have changed its meaning.
        if let ([_], [found], Some(glimpse)) = (shown.as_slice(), self.found.as_slice(), &self.belief.glimpse)
            && glimpse.text == self.current.text
            && if moved { &glimpse.new } else { &glimpse.shown }.covers(found)
        {
            return None;
        }
        let found: Vec<Span> =
            self.found.iter().take(PLACES_MAX).map(|span| diff.new.holding(span)).collect();
        if causes.is_empty() && shown.len() == 1 && found == places {
            return None;
        }
        let clash =
            if causes.is_empty() || shown.len() > 1 { Clash::EditedMatches } else { Clash::EditedPlace };
        Some(Rejection::conflict(clash, &diff.new, &[places, found, causes].concat(), self.cx))
    }

    /// Others' changes that touch a believed match, or leave its place in doubt.
    fn obstacles<'d>(&self, diff: &'d Diff, span: &Span) -> Vec<&'d Region> {
        let lines = diff.old.holding(span);
        let near = diff.regions_near(&(lines.start..lines.end + 1));
        if near.is_empty() {
            return Vec::new();
        }
        let own = self.own_hunks(diff, span);
        let blocks = |region: &&Region| {
            (region.moved && overlap(&region.old, &lines))
                || diff.hunks_of(region).iter().any(|hunk| overlap(&hunk.old, &lines))
                || own.iter().any(|hunk| {
                    overlap(&hunk.old, &region.old)
                        || (hunk.old.is_empty() && region.may_insert_at(hunk.old.start))
                })
        };
        near.iter().filter(blocks).collect()
    }

    /// The believed lines that the edit really changes: much of `old_string` is often only context.
    fn own_hunks(&self, diff: &Diff, span: &Span) -> Vec<Hunk> {
        let bytes = self.belief.text.as_bytes();
        let first = diff.old.holding(span).start;
        let head = &bytes[diff.old.start(first)..span.start];
        // Without its newline, the last matched line would join the next.
        let joins = !self.new.ends_with('\n') && (!self.new.is_empty() || !head.is_empty());
        let end = if self.old.ends_with('\n') && !joins { span.end } else { line_end(bytes, span.end) };
        let around = |middle: &str| Text::derived([head, middle.as_bytes(), &bytes[span.end..end]].concat());
        let hunks = Diff::new(&around(self.old), &around(self.new)).hunks.into_iter();
        hunks.map(|Hunk { old, new }| Hunk { old: first + old.start..first + old.end, new }).collect()
    }

    /// With `replace_all`, others must not have added a match, or changed one that the reader was shown.
    fn check_all(&self, believed: &[Span], stale: bool) -> Option<Rejection> {
        let foreign = &self.belief.foreign;
        if !stale && !self.found.iter().any(|span| foreign.overlaps(span)) {
            return None;
        }
        let diff = self.current.since(&self.belief.text);
        let mut wanted = Vec::new();
        for lines in self.found.iter().map(|span| diff.new.holding(span)) {
            let is_foreign = |old| foreign.overlaps(&diff.old.bytes(&(old..old + 1)));
            if !diff.hunks_in_new(&lines).is_empty()
                || lines.clone().filter_map(|line| diff.old_line(line)).any(is_foreign)
            {
                wanted.push(lines);
            }
        }
        for span in believed.iter().filter(|span| self.belief.shown.overlaps(span)) {
            wanted.extend(diff.hunks_in_old(&diff.old.holding(span)).iter().map(|hunk| hunk.new.clone()));
        }
        wanted.dedup();
        (!wanted.is_empty()).then(|| Rejection::conflict(Clash::EditedMatches, &diff.new, &wanted, self.cx))
    }

    /// If another made this very edit: the edit as the reader sees it.
    fn already_made(&self, believed: &[Span], replace_all: bool) -> Option<Rewrite> {
        let text = &self.belief.text;
        if (replace_all && !self.found.is_empty() && !self.new.contains(self.old))
            || (!replace_all && believed.len() != 1)
        {
            return None;
        }
        self.check_size(text, believed, replace_all).ok()?;
        let intended = replace(text, believed, self.new);
        let theirs = self.current.since(text);
        let merged = merge(&Diff::new(text, &intended.after), &theirs, Beside::Keep);
        (merged.is_clean() && merged.shared && merged.rewrite.splices.is_empty()).then_some(intended)
    }

    /// The edit must not add a distinctive line that another has just added, unknown to the reader.
    fn check_doubles(&self, rewrite: &Rewrite, stale: bool) -> Result<(), Rejection> {
        let Belief { text, foreign, .. } = self.belief;
        if !stale && foreign.is_empty() {
            return Ok(());
        }
        let passages = rewrite.passages(0);
        let added = passages.iter().flat_map(|(_, after)| split(after));
        let mut added: Set<&[u8]> = added.filter(|line| is_distinctive(line)).collect();
        for line in passages.iter().flat_map(|(before, _)| split(before)) {
            added.remove(line);
        }
        let diff = stale.then(|| self.current.since(text));
        let unseen = foreign.iter().flat_map(|span| split(&text.as_bytes()[span]));
        let mut theirs = diff.iter().flat_map(|diff| diff.added()).map(|(_, line)| line).chain(unseen);
        if !theirs.any(|line| added.contains(line)) {
            return Ok(());
        }
        for span in Ranges::one(text.bom().len()..text.len()).without(foreign).iter() {
            for line in split(&text.as_bytes()[span]) {
                added.remove(line);
            }
        }
        let lines = Lines::new(&self.current.text);
        let doubled =
            (0..lines.len()).filter(|&line| added.contains(lines.get(line))).map(|line| line..line + 1);
        match doubled.collect::<Ranges>().iter().collect::<Vec<_>>().as_slice() {
            [] => Ok(()),
            doubled => Err(Rejection::conflict(Clash::EditDoubles, &lines, doubled, self.cx)),
        }
    }
}
