//! What a map task holds besides its collection: the batch being filled, the spills and the finished
//! parts of its output.

use std::ops::Range;

use super::{
    batch::{BATCH_RECORDS, Batch},
    block::BlockSink,
    collections::{Collection, PairBuffer, Routed},
    map_outputs::{MapOutputs, Part},
    merge::Cursors,
    partitioner::Router,
    spiller::{Spiller, write_collection},
};
use crate::{Combine, Phase, Result, Side, TaskContext, memory::Budget};

/// In adaptive mode, a pair buffer that has reached half of its budget, within this range, is written
/// as a part of the output. It would gain nothing from growing, and a spill would be written twice.
const PART_BYTES: Range<usize> = 8 << 20..24 << 20;

pub(super) struct MapTask<'a> {
    pub task: &'a TaskContext,
    pub index: usize,
    pub partitions: Range<usize>,
    pub router: &'a Router,
    pub outputs: &'a MapOutputs,
}

pub(super) struct Sorter<'a> {
    pub map: MapTask<'a>,
    pub budget: Budget,
    pub spiller: Spiller,
    pub batch: Batch,
    pub staging: Vec<u8>,
    pub records: u64,
    parts: Vec<Part>,
}

impl<'a> Sorter<'a> {
    pub fn new(map: MapTask<'a>, collection: &impl Collection) -> Self {
        // The tables with a row per segment are fixed overhead, unless there are very many.
        let rows = map.router.segments().saturating_sub(4096) * (PairBuffer::BYTES_PER_SEGMENT + 2 * size_of::<u64>());
        let budget = map.task.budget().less(rows);
        let spiller = Spiller::new(map.task, budget, Some(Side::Map), collection);
        Sorter { map, budget, spiller, batch: Batch::new(), staging: Vec::new(), records: 0, parts: Vec::new() }
    }

    pub fn insert_pairs(&mut self, buffer: &mut PairBuffer) -> Result<()> {
        let (len, mut segments) = (self.batch.len, [0; BATCH_RECORDS]);
        if self.map.router.hashes_keys() {
            self.batch.hash_long_keys(&self.staging);
        }
        // Each map task starts dealing elsewhere, or small ones would all fill the first partitions.
        let turn =
            self.records + (self.map.index as u64).wrapping_mul(0x9e37_79b1) % u64::from(self.map.router.partitions);
        self.map.router.route(&self.batch.keys[..len], &self.staging, turn, &mut segments)?;
        self.spiller.insert(buffer, &Routed { batch: &self.batch, source: &self.staging, segments: &segments }, len)?;
        let (task, part_bytes) = (self.map.task, (self.budget.total() / 2).clamp(PART_BYTES.start, PART_BYTES.end));
        if buffer.used_bytes() >= part_bytes && task.config().combine == Combine::Adaptive {
            self.write_part_uncombined(buffer)?;
        }
        Ok(())
    }

    /// Writes a part in which equal keys of different spills stay apart.
    pub fn write_part_uncombined(&mut self, collection: &mut dyn Collection) -> Result<()> {
        let task = self.map.task;
        self.write_part(collection, |cursors, _, sink| cursors.concatenate(task, sink))
    }

    /// `merge` is called if there are spills, with the memory that they leave.
    fn write_part(
        &mut self,
        collection: &mut dyn Collection,
        merge: impl FnOnce(Cursors, Budget, &mut dyn BlockSink) -> Result<()>,
    ) -> Result<()> {
        let MapTask { task, index, router, outputs, .. } = self.map;
        let part = outputs.write_part(task, index, router, |sink| {
            if !self.spiller.has_spilled() {
                return write_collection(task, collection, sink);
            }
            let _phase = task.enter(Phase::Merge);
            let cursors = self.spiller.open_runs(collection)?;
            let budget = self.budget.less(cursors.memory());
            merge(cursors, budget, sink)
        })?;
        self.parts.push(part);
        Ok(())
    }

    pub fn commit(
        mut self,
        collection: &mut dyn Collection,
        merge: impl FnOnce(Cursors, Budget, &mut dyn BlockSink) -> Result<()>,
    ) -> Result<()> {
        let task = self.map.task;
        task.check()?;
        task.count(|metrics| metrics.shuffle_records_inserted += self.records);
        self.spiller.check(collection)?;
        if self.parts.is_empty() || !collection.is_empty() || self.spiller.has_spilled() {
            self.write_part(collection, merge)?;
        }
        self.map.outputs.commit(task, self.map.index, self.parts)
    }
}
