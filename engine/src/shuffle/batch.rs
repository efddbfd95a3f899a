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
        (self.keys[index].of_source(source), self.values[index].of_source(source))
    }
}
