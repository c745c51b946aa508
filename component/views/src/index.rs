//! Where a text's newlines are. Only the blocks that are asked about get searched.

use std::cell::{Cell, OnceCell};

use memchr::memchr_iter;

use crate::Text;

const BLOCK_BYTES: usize = 16 << 10;

pub(crate) fn count_newlines(bytes: &[u8]) -> usize {
    memchr_iter(b'\n', bytes).count()
}

/// How many newlines come before each block, and last how many there are.
pub(crate) fn tally(bytes: &[u8]) -> Box<[u32]> {
    let mut total = 0;
    let through = bytes.chunks(BLOCK_BYTES).map(|block| {
        total += count_newlines(block) as u32;
        total
    });
    std::iter::once(0).chain(through).collect()
}

pub(crate) struct Index {
    text: Text,
    /// For each block, the offset just past each of its newlines.
    blocks: Vec<OnceCell<Box<[u32]>>>,
    /// The block that was last asked for a line.
    recent: Cell<usize>,
}

impl Index {
    pub fn new(text: &Text) -> Self {
        let blocks = vec![OnceCell::new(); text.len().div_ceil(BLOCK_BYTES)];
        Self { text: text.clone(), blocks, recent: Cell::new(0) }
    }

    /// The offset just past a line's newline, or the end of the text if it has none.
    #[inline]
    pub fn end(&self, line: usize) -> usize {
        let tally = self.text.tally();
        if line >= tally[self.blocks.len()] as usize {
            return self.text.len();
        }
        let (line, mut block) = (line as u32, self.recent.get());
        if line < tally[block] || line >= tally[block + 1] {
            block = tally.partition_point(|&before| before <= line) - 1;
            self.recent.set(block);
        }
        self.ends_in(block)[(line - tally[block]) as usize] as usize
    }

    pub fn newlines_before(&self, at: usize) -> usize {
        if at >= self.text.len() {
            return self.text.newlines();
        }
        let block = at / BLOCK_BYTES;
        self.text.tally()[block] as usize + self.ends_in(block).partition_point(|&end| end as usize <= at)
    }

    #[inline]
    fn ends_in(&self, block: usize) -> &[u32] {
        self.blocks[block].get_or_init(|| {
            let start = block * BLOCK_BYTES;
            let bytes = &self.text.as_bytes()[start..self.text.len().min(start + BLOCK_BYTES)];
            memchr_iter(b'\n', bytes).map(|at| (start + at + 1) as u32).collect()
        })
    }
}
