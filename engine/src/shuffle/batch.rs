//! Records on their way into a collection.
//!
//! A batch lets a table ask for the cache lines of many keys before it needs the first.

use super::{
    packed::{Field, Packed},
    record,
};

pub(super) const BATCH_RECORDS: usize = 128;

pub(super) struct Batch {
    pub keys: [Packed; BATCH_RECORDS],
    pub values: [Packed; BATCH_RECORDS],
    pub len: usize,
}

impl Batch {
    pub fn new() -> Self {
        Batch { keys: [Packed::default(); BATCH_RECORDS], values: [Packed::default(); BATCH_RECORDS], len: 0 }
    }

    /// Takes the records from `*at` on that fit, with `block` as their source. False at the block's end.
    #[inline]
    pub fn refill(&mut self, block: &[u8], at: &mut usize) -> bool {
        let (mut next, mut len) = (*at, 0);
        while next < block.len() && len < BATCH_RECORDS {
            (self.keys[len], self.values[len], next) = record::unpack(block, next);
            len += 1;
        }
        (*at, self.len) = (next, len);
        len > 0
    }

    #[inline(always)]
    pub fn record<'a>(&'a self, index: usize, source: &'a [u8]) -> (Field<'a>, Field<'a>) {
        (self.keys[index % BATCH_RECORDS].of_source(source), self.values[index % BATCH_RECORDS].of_source(source))
    }
}

/// Sets some records of a batch aside for a pass of their own, where a branch would be mispredicted.
pub(super) struct Positions {
    positions: [u8; BATCH_RECORDS],
    len: usize,
}

impl Positions {
    pub fn new() -> Self {
        Positions { positions: [0; BATCH_RECORDS], len: 0 }
    }

    #[inline(always)]
    pub fn add_if(&mut self, position: usize, is_wanted: bool) {
        self.positions[self.len % BATCH_RECORDS] = position as u8;
        self.len += usize::from(is_wanted);
    }

    #[inline(always)]
    pub fn iter(&self) -> impl Iterator<Item = usize> {
        self.positions[..self.len].iter().map(|&position| usize::from(position) % BATCH_RECORDS)
    }
}
