//! Sets of byte or line ranges.

use shoal_wire::Splice;

use crate::Span;

/// Whether two ranges share an element, or one is empty and lies strictly inside the other.
pub(crate) fn overlap(a: &Span, b: &Span) -> bool {
    a.start < b.end && b.start < a.end
}

/// Sorted ranges that are not empty and do not touch.
#[derive(Clone, Debug, Default)]
pub(crate) struct Ranges(Vec<Span>);

impl FromIterator<Span> for Ranges {
    fn from_iter<I: IntoIterator<Item = Span>>(spans: I) -> Self {
        let mut spans: Vec<Span> = spans.into_iter().filter(|span| !span.is_empty()).collect();
        spans.sort_by_key(|span| span.start);
        spans.dedup_by(|next, last| {
            let joins = next.start <= last.end;
            if joins {
                last.end = last.end.max(next.end);
            }
            joins
        });
        spans.shrink_to_fit();
        Self(spans)
    }
}

impl Ranges {
    pub fn one(span: Span) -> Self {
        std::iter::once(span).collect()
    }

    pub fn iter(&self) -> impl Iterator<Item = Span> + use<'_> {
        self.0.iter().cloned()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn weight(&self) -> usize {
        size_of::<Self>() + size_of_val(self.0.as_slice())
    }

    /// The ranges that overlap `span`.
    pub fn within(&self, span: &Span) -> &[Span] {
        let rest = &self.0[self.0.partition_point(|own| own.end <= span.start)..];
        &rest[..rest.partition_point(|own| own.start < span.end)]
    }

    pub fn overlaps(&self, span: &Span) -> bool {
        !self.within(span).is_empty()
    }

    pub fn covers(&self, span: &Span) -> bool {
        self.within(&(span.start..span.start + 1)).first().is_some_and(|own| own.end >= span.end)
    }

    pub fn with(&self, other: &Self) -> Self {
        self.iter().chain(other.iter()).collect()
    }

    pub fn without(&self, other: &Self) -> Self {
        let mut left = Vec::new();
        for mut span in self.iter() {
            for hole in other.within(&span) {
                left.push(span.start..hole.start);
                span.start = hole.end;
            }
            left.push(span);
        }
        left.into_iter().collect()
    }

    pub fn shifted(&self, shift: &Shift) -> Self {
        self.iter().map(|span| shift.apply(&span)).collect()
    }
}

/// Where splices leave the bytes of the old text: the old and the new range of each.
pub(crate) struct Shift(pub Vec<(Span, Span)>);

impl Shift {
    pub fn new(splices: &[Splice]) -> Self {
        let (mut old_end, mut new_end) = (0, 0);
        let pairs = splices.iter().map(|splice| {
            let start = new_end + (splice.at - old_end);
            (old_end, new_end) = (splice.at + splice.removed, start + splice.inserted);
            (splice.at..old_end, start..new_end)
        });
        Self(pairs.collect())
    }

    /// A range takes in whatever was inserted in it or at its ends.
    pub fn apply(&self, span: &Span) -> Span {
        let after = |at: usize, index: usize| match index.checked_sub(1).map(|index| &self.0[index]) {
            Some((old, new)) => new.end + at.saturating_sub(old.end),
            None => at,
        };
        let first = self.0.partition_point(|(old, _)| old.end < span.start);
        let start = match self.0.get(first) {
            Some((old, new)) if old.start <= span.start => new.start,
            _ => after(span.start, first),
        };
        start..after(span.end, self.0.partition_point(|(old, _)| old.start <= span.end))
    }

    pub fn inserted(&self) -> Ranges {
        self.0.iter().map(|(_, new)| new.clone()).collect()
    }
}
