//! Plans a `write`: a three-way merge of what the reader knew, what it wrote, and the file.

use shoal_wire::Code;

use crate::diff::{Diff, DiffsTo};
use crate::endings::{in_style_of, keeps_endings};
use crate::knowledge::{Knowledge, Lapse};
use crate::lines::Lines;
use crate::merge::{Beside, merge};
use crate::plan::{Context, Effect, Plan};
use crate::quote::line_list;
use crate::ranges::Ranges;
use crate::reading::Reading;
use crate::rejection::{Clash, Rejection};
use crate::view::View;
use crate::{LINES_MAX, Text};

pub(crate) fn create(content: &Text, cx: &Context) -> Result<Plan, Rejection> {
    Rejection::check_size(content.len(), "write", cx)?;
    Ok(Plan::whole(&Text::derived(Vec::new()), content, Effect::Write { intended: content.clone() }))
}

pub(crate) fn plan(view: &View, current: &Text, content: &Text, cx: &Context) -> Result<Plan, Rejection> {
    Rejection::check_size(content.len(), "write", cx)?;
    if view.is_outgrown_by(current, content.newlines()) {
        return Err(Rejection::too_long("write", cx));
    }
    let base = view.known.base().ok_or_else(|| reread(&why_no_base(view, current), cx))?;
    if !keeps_endings(base, content) {
        let cause =
            format!("its line endings are mixed, and cannot be kept past {LINES_MAX} lines — use edit");
        return Err(Rejection::cannot(Code::PayloadTooLarge, "write", &cause, cx));
    }
    let stale = base != current;
    let own = in_style_of(if stale { base } else { current }, content);
    let intended = own.after.clone();
    let version = DiffsTo::new(current);
    let (mut rewrite, mut shared) = (own, false);
    if stale {
        let theirs = version.since(base);
        let undone = view.trail.at != *current && view.trail.is_undone_by(&version.since(&view.trail.at));
        if intended != *current && (undone || (intended == *base && !theirs.hunks.is_empty())) {
            let what = if undone { "a change of yours was undone" } else { "it was changed" };
            let cause = format!("{what} by {} since you saw it — read the whole file, then retry", cx.others);
            return Err(reread(&cause, cx));
        }
        let merged = merge(&Diff::new(base, &intended), &theirs, Beside::Doubt);
        if !merged.is_clean() {
            let clash = if merged.overlaps.is_empty() { Clash::WriteDoubles } else { Clash::WrittenPlace };
            return Err(Rejection::conflict(
                clash,
                &theirs.new,
                &[merged.overlaps, merged.doubles].concat(),
                cx,
            ));
        }
        (rewrite, shared) = (merged.rewrite, merged.shared);
    }
    Rejection::check_size(rewrite.after.len(), "write", cx)?;
    let taken_back = view.trail.taken_back(&version, &rewrite);
    if !taken_back.is_empty() {
        return Err(Rejection::conflict(Clash::TakesBack, &Lines::new(current), &taken_back, cx));
    }
    Ok(Plan { shared, ..Plan::new(version, rewrite, Effect::Write { intended }, base) })
}

fn reread(cause: &str, cx: &Context) -> Rejection {
    Rejection::cannot(Code::ReadRequired, "write", cause, cx)
}

fn why_no_base(view: &View, current: &Text) -> String {
    let Knowledge { partial, lapse, .. } = view.next.as_ref().unwrap_or(&view.known);
    if view.next.as_ref().is_some_and(|next| next.base().is_some()) {
        return "you had not yet seen the result of your read when you made this call — check your content \
                against it, then retry"
            .into();
    }
    let cause = match (partial, lapse) {
        (Some(partial), _) if partial.text == *current => return what_is_unseen(partial),
        (Some(_), _) => "you have seen only part of it, and it has changed since",
        (None, Some(Lapse::Pruned)) => "what you read of it is no longer in your context",
        (None, _) => "it has changed since you last saw all of it",
    };
    format!("{cause} — read the whole file, then retry, or use edit")
}

fn what_is_unseen(reading: &Reading) -> String {
    let lines = Lines::new(&reading.text);
    let list = |bytes: &Ranges| line_list(bytes.iter().map(|span| lines.holding(&span)), lines.len());
    let unseen = reading.unseen();
    let unread = unseen.without(&reading.cut());
    let cut = unseen.without(&unread);
    if cut.is_empty() {
        format!("you have not seen {} of it as it is now — read that, then retry, or use edit", list(&unread))
    } else {
        format!("read cut {} short, so replacing the whole file would lose text — use edit", list(&cut))
    }
}
