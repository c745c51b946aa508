//! Judges whether a change made outside Shoal took away a session's work.

use std::cell::RefCell;
use std::collections::BTreeMap;

use shoal_views::Text;
use shoal_wire::history::{Change, Side};
use shoal_wire::{Code, Refusal};

use super::{holds, made_it, runs};
use crate::Client;
use crate::failure::Result;

const BASELINE_BYTES_MAX: usize = 64 << 20;

/// What the last judgement worked out, by session and path, so that the next need not go through all of the
/// file's history again.
#[derive(Default)]
pub struct Baselines(RefCell<BTreeMap<(String, String), Baseline>>);

/// A file just before a change, with and without one session's work.
struct Baseline {
    change: u64,
    with: Option<Text>,
    without: Option<Text>,
}

impl Baseline {
    fn bytes(&self) -> usize {
        size_of::<Self>()
            + self.with.iter().chain(&self.without).map(|text| text.as_bytes().len()).sum::<usize>()
    }
}

impl Baselines {
    fn keep(&self, key: (String, String), baseline: Baseline) {
        let mut all = self.0.borrow_mut();
        if all.values().chain([&baseline]).map(Baseline::bytes).sum::<usize>() > BASELINE_BYTES_MAX {
            all.clear();
        }
        all.insert(key, baseline);
    }
}

impl Client {
    /// Whether it took away any of the session's work that the file held until then.
    pub(crate) async fn takes_work(&self, outside: &Change, session: &str) -> Result<bool> {
        match self.judge(outside, session).await {
            // What is no longer kept cannot be compared.
            Err(Refusal { code: Code::InvalidArgument, .. }) => Ok(true),
            judged => judged,
        }
    }

    async fn judge(&self, outside: &Change, session: &str) -> Result<bool> {
        let key = (session.to_owned(), outside.path.clone());
        let earlier =
            self.baselines.0.borrow_mut().remove(&key).filter(|earlier| earlier.change <= outside.id);
        let since = earlier.as_ref().map_or(0, |earlier| earlier.change)..outside.id;
        let changes = self.changes_of_file(&outside.path).await?;
        let own = runs(changes.iter().filter(|one| since.contains(&one.change.id) && one.is_by(session)));

        let with = self.version(outside, Side::Before).await?;
        let mut taken = self.take_out(&own, with.clone()).await?;
        let mut made = made_it(&own);
        if let Some(earlier) = earlier.filter(|earlier| earlier.with != earlier.without) {
            made = earlier.without.is_none();
            taken.reverse(earlier.without, earlier.with);
        }
        let without = taken.without(made);
        let after = self.version(outside, Side::After).await?;
        let lost = without != with && !holds(without.as_ref(), with.as_ref(), after.as_ref());
        self.baselines.keep(key, Baseline { change: outside.id, with, without });
        Ok(lost)
    }
}
