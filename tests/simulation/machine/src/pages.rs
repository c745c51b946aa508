//! A file's bytes, in pages that its flushed and unflushed states share.

use std::sync::Arc;

const PAGE_BYTES: usize = 4096;
const SECTOR_BYTES: usize = 512;

static ZEROS: [u8; PAGE_BYTES] = [0; PAGE_BYTES];

#[derive(Clone, Default)]
pub struct Pages {
    /// `None`: all zeros.
    pages: Vec<Option<Arc<[u8; PAGE_BYTES]>>>,
    length: usize,
}

impl Pages {
    pub fn length(&self) -> usize {
        self.length
    }

    fn page(&self, number: usize) -> &[u8; PAGE_BYTES] {
        self.pages.get(number).and_then(Option::as_deref).unwrap_or(&ZEROS)
    }

    pub fn read(&self, mut at: usize, buffer: &mut [u8]) -> usize {
        let count = buffer.len().min(self.length.saturating_sub(at));
        let mut rest = &mut buffer[..count];
        while !rest.is_empty() {
            let source = &self.page(at / PAGE_BYTES)[at % PAGE_BYTES..];
            let run = rest.split_off_mut(..source.len().min(rest.len())).expect("it is no longer");
            run.copy_from_slice(&source[..run.len()]);
            at += run.len();
        }
        count
    }

    pub fn to_vec(&self) -> Vec<u8> {
        let mut bytes = vec![0; self.length];
        self.read(0, &mut bytes);
        bytes
    }

    pub fn write(&mut self, mut at: usize, mut bytes: &[u8]) {
        self.resize(self.length.max(at + bytes.len()));
        while !bytes.is_empty() {
            let (page, start) = (&mut self.pages[at / PAGE_BYTES], at % PAGE_BYTES);
            let run = bytes.split_off(..bytes.len().min(PAGE_BYTES - start)).expect("it is no longer");
            if page.is_some() || run != &ZEROS[..run.len()] {
                let page = Arc::make_mut(page.get_or_insert_with(|| Arc::new(ZEROS)));
                page[start..start + run.len()].copy_from_slice(run);
            }
            at += run.len();
        }
    }

    pub fn resize(&mut self, length: usize) {
        self.pages.resize(length.div_ceil(PAGE_BYTES), None);
        if let Some(Some(last)) = self.pages.get_mut(length / PAGE_BYTES).filter(|_| length < self.length) {
            Arc::make_mut(last)[length % PAGE_BYTES..].fill(0);
        }
        self.length = length;
    }

    pub fn catch_up(&mut self, newer: &Self) {
        self.resize(newer.length);
        for (page, newer) in self.pages.iter_mut().zip(&newer.pages) {
            if page.as_ref().map(Arc::as_ptr) != newer.as_ref().map(Arc::as_ptr) {
                page.clone_from(newer);
            }
        }
    }

    /// Takes from `newer` its length and each changed sector, as far as they `survive`.
    pub fn tear(&mut self, newer: &Self, survive: impl Fn() -> bool) {
        if self.length != newer.length && survive() {
            self.resize(newer.length);
        }
        let shared = self.length.min(newer.length);
        for number in 0..shared.div_ceil(PAGE_BYTES) {
            if std::ptr::eq(self.page(number), newer.page(number)) {
                continue;
            }
            for (index, sector) in newer.page(number).chunks(SECTOR_BYTES).enumerate() {
                let at = number * PAGE_BYTES + index * SECTOR_BYTES;
                if at < shared && survive() {
                    self.write(at, &sector[..SECTOR_BYTES.min(shared - at)]);
                }
            }
        }
    }
}
