//! Plans a deletion, which must not take an unseen change with it.

use shoal_wire::Code;

use crate::diff::Diff;
use crate::plan::{Context, Effect, Plan};
use crate::rejection::{Clash, Rejection};
use crate::view::View;
use crate::{Span, Text};

pub(crate) fn plan(view: &View, current: &Text, cx: &Context) -> Result<Plan, Rejection> {
    if view.is_outgrown_by(current, 0) {
        return Err(Rejection::too_long("delete", cx));
    }
    let belief = &view.known.belief;
    if belief.text != *current || !belief.foreign.is_empty() {
        let diff = Diff::new(&belief.text, current);
        let foreign = belief.foreign.iter().map(|span| diff.old.holding(&span));
        let foreign = foreign.map(|lines| diff.new_line(lines.start)..diff.new_line(lines.end));
        let unseen: Vec<Span> = diff.hunks.iter().map(|hunk| hunk.new.clone()).chain(foreign).collect();
        if !unseen.is_empty() {
            return Err(Rejection::conflict(Clash::Unseen, &diff.new, &unseen, cx));
        }
    }
    if belief.missed_removal {
        let cause = format!(
            "lines were removed by {} where you had not looked — read the whole file, then retry",
            cx.others
        );
        return Err(Rejection::cannot(Code::VersionConflict, "delete", &cause, cx));
    }
    Ok(Plan { result: None, ..Plan::whole(current, &Text::derived(Vec::new()), Effect::Delete) })
}
