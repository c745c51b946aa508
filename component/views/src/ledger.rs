//! Counts the memory that views hold, and the order in which they were used.

use std::collections::BTreeMap;

use crate::{Map, Text};

/// Roughly what the maps spend on one entry.
const ENTRY_BYTES: usize = 256;

#[derive(Default)]
pub(crate) struct Ledger {
    pub bytes: usize,
    /// The reader and path of each entry, oldest first. A path's newest bytes have no reader.
    pub by_age: BTreeMap<u64, (Option<String>, String)>,
    holders: Map<usize, usize>,
    uses: u64,
}

/// What one entry was charged.
pub(crate) struct Charge {
    age: u64,
    texts: Vec<Text>,
    rest: usize,
}

impl Ledger {
    pub fn charge(&mut self, reader: Option<&str>, path: &str, texts: Vec<Text>, rest: usize) -> Charge {
        self.uses += 1;
        self.by_age.insert(self.uses, (reader.map(String::from), path.into()));
        let mut charge =
            Charge { age: self.uses, texts: Vec::new(), rest: rest + ENTRY_BYTES + 2 * path.len() };
        self.bytes += charge.rest;
        self.replace_texts(&mut charge, texts);
        charge
    }

    pub fn refund(&mut self, mut charge: Charge) {
        self.by_age.remove(&charge.age);
        self.bytes -= charge.rest;
        self.replace_texts(&mut charge, Vec::new());
    }

    pub fn replace_texts(&mut self, charge: &mut Charge, texts: Vec<Text>) {
        for text in &texts {
            *self.holders.entry(text.identity()).or_insert_with(|| {
                self.bytes += text.len();
                0
            }) += 1;
        }
        for text in std::mem::replace(&mut charge.texts, texts) {
            match self.holders.get_mut(&text.identity()) {
                Some(holders) if *holders > 1 => *holders -= 1,
                _ => {
                    self.holders.remove(&text.identity());
                    self.bytes -= text.len();
                }
            }
        }
    }
}
