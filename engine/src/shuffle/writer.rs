//! A map task's side of the shuffle. Spark's counterpart is `SortShuffleWriter`.
//!
//! Records are batched into a combining map or a pair buffer, which spills by the rule. At the end
//! the spills and what is left in memory are merged into the map output.

use std::{
    borrow::{Borrow, Cow},
    mem::needs_drop,
    ops::Range,
};

use super::{
    ExternalCombiner, MergeCombiners,
    batch::{BATCH_RECORDS, Batch},
    block::{BlockSink, RecordWriter},
    collections::{Arrangement, Collection, Combining, CombiningMap, PairBuffer, Routed},
    map_outputs::{MapOutputs, Part},
    merge::Cursors,
    packed::Packed,
    partitioner::Router,
    spiller::{Spiller, write_collection},
};
use crate::{Aggregator, Combine, Data, Phase, Result, Side, SpillCause, TaskContext, memory::Budget, rdd::Node};

/// A batch is cut short when its long keys and values reach this size.
const STAGING_BYTES: usize = 32 << 10;

/// Adaptive mode judges the map after each of these stretches of records.
const STRETCH_RECORDS: u64 = 64 << 10;

/// It stops combining when less than this part of a stretch found its key in the table,
const LEAST_HITS: f64 = 0.2;

/// and a table that held nearly all keys would be larger than this, or than the budget.
const MOST_TABLE_BYTES: usize = 128 << 20;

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

pub(super) fn write_pairs<K: Data + ?Sized, V: Data + ?Sized>(map: MapTask, parent: &Node<K, V>) -> Result<()> {
    let buffer = PairBuffer::new(map.router.segments());
    let (task, sorter) = (map.task, Sorter::new(map, &buffer));
    let Writer { sorter, inserter: mut buffer } = Writer { sorter, inserter: buffer }.take_all(parent)?;
    sorter.commit(&mut buffer, |cursors, _, sink| cursors.concatenate(task, sink))
}

pub(super) fn write_combined<K: Data + ?Sized, V: Data + ?Sized, A: Aggregator<V>>(
    map: MapTask,
    parent: &Node<K, V>,
    merger: &MergeCombiners<V, A>,
) -> Result<()> {
    let table = CombiningMap::new(Arrangement::BySegment(map.router.clone()));
    let (task, sorter) = (map.task, Sorter::new(map, &table));
    let inserter = MapSideCombiner::new(&merger.0, table);
    let Writer { sorter, inserter: mut combiner } = Writer { sorter, inserter }.take_all(parent)?;
    let collection: &mut dyn Collection = match &mut combiner.buffer {
        Some(buffer) => buffer,
        None => &mut combiner.table,
    };
    sorter.commit(collection, |cursors, budget, sink| match task.config().combine {
        Combine::Adaptive => cursors.concatenate(task, sink),
        Combine::Full => RecordWriter::sealed(task, sink, |out| {
            let mut combiner = ExternalCombiner::new(task, budget, None, merger, None, |segment, key, combiner| {
                out.start_segment(segment)?;
                out.write_value(key, combiner)
            });
            cursors.drain_into(task, &mut combiner)
        }),
    })
}

/// Puts batches of `V`s into a collection.
trait Inserter<V: ?Sized> {
    /// Keeps the value of the record at position `at` of the batch, if that needs no call.
    fn try_stage(&mut self, batch: &mut Batch, at: usize, value: &V) -> bool;

    /// Keeps the next record's value, and returns what the batch should hold for it.
    fn stage(&mut self, sorter: &mut Sorter, value: &V) -> Packed;

    fn insert(&mut self, sorter: &mut Sorter) -> Result<()>;
}

impl<V: Data + ?Sized> Inserter<V> for PairBuffer {
    #[inline(always)]
    fn try_stage(&mut self, batch: &mut Batch, at: usize, value: &V) -> bool {
        Packed::at_hand(value).map(|value| batch.values[at] = value).is_some()
    }

    fn stage(&mut self, sorter: &mut Sorter, value: &V) -> Packed {
        Packed::of(value, &mut sorter.staging)
    }

    fn insert(&mut self, sorter: &mut Sorter) -> Result<()> {
        sorter.insert_pairs(self)
    }
}

struct Writer<'a, I> {
    sorter: Sorter<'a>,
    inserter: I,
}

impl<I> Writer<'_, I> {
    fn take_all<K: Data + ?Sized, V: Data + ?Sized>(mut self, parent: &Node<K, V>) -> Result<Self>
    where
        I: Inserter<V>,
    {
        let (task, partitions) = (self.sorter.map.task, self.sorter.map.partitions.clone());
        let writer = &mut self;
        // This runs for every record. Its one call comes last, so it has no registers to save.
        parent.iterate_each(task, partitions, &mut |key, value| {
            let (at, batch) = (writer.sorter.batch.len, &mut writer.sorter.batch);
            if at < BATCH_RECORDS
                && let Some(key) = Packed::at_hand(key)
                && writer.inserter.try_stage(batch, at, value)
            {
                (batch.keys[at], batch.len) = (key, at + 1);
            } else {
                writer.take(key, value);
            }
        })?;
        self.flush();
        Ok(self)
    }

    #[inline(never)]
    fn take<K: Data + ?Sized, V: Data + ?Sized>(&mut self, key: &K, value: &V)
    where
        I: Inserter<V>,
    {
        if self.sorter.batch.len == BATCH_RECORDS || self.sorter.staging.len() >= STAGING_BYTES {
            self.flush();
        }
        let (key, value) = (Packed::of(key, &mut self.sorter.staging), self.inserter.stage(&mut self.sorter, value));
        self.sorter.batch.push(key, value);
    }

    /// If inserting fails, so does the task, and later batches are dropped.
    #[inline(never)]
    fn flush<V: ?Sized>(&mut self)
    where
        I: Inserter<V>,
    {
        let sorter = &mut self.sorter;
        sorter.map.task.guard(|| self.inserter.insert(sorter));
        sorter.records += sorter.batch.len as u64;
        sorter.batch.clear();
        sorter.staging.clear();
        sorter.staging.shrink_to(4 * STAGING_BYTES);
    }
}

/// The batch being filled, the spills and the finished parts.
struct Sorter<'a> {
    map: MapTask<'a>,
    budget: Budget,
    spiller: Spiller,
    batch: Batch,
    staging: Vec<u8>,
    records: u64,
    parts: Vec<Part>,
}

impl<'a> Sorter<'a> {
    fn new(map: MapTask<'a>, collection: &impl Collection) -> Self {
        // The tables with a row per segment are fixed overhead, unless there are very many.
        let rows = map.router.segments().saturating_sub(4096) * (PairBuffer::BYTES_PER_SEGMENT + 2 * size_of::<u64>());
        let budget = map.task.budget().less(rows);
        let spiller = Spiller::new(map.task, budget, Some(Side::Map), collection);
        Sorter { map, budget, spiller, batch: Batch::new(), staging: Vec::new(), records: 0, parts: Vec::new() }
    }

    fn insert_pairs(&mut self, buffer: &mut PairBuffer) -> Result<()> {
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
            self.write_part(buffer, |cursors, _, sink| cursors.concatenate(task, sink))?;
        }
        Ok(())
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

    fn commit(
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

struct MapSideCombiner<'a, V: Data + ?Sized, A: Aggregator<V>> {
    aggregator: &'a A,
    /// The batch's values, if they are plain copies. Those that own heap are staged encoded.
    values: Vec<V::Owned>,
    table: CombiningMap<A::Combiner>,
    stretch: Stretch,
    /// Takes the table's place once combining has been given up.
    buffer: Option<PairBuffer>,
}

#[derive(Default)]
struct Stretch {
    records: u64,
    keys_before: u64,
}

impl<V: Data + ?Sized, A: Aggregator<V>> Inserter<V> for MapSideCombiner<'_, V, A> {
    #[inline(always)]
    fn try_stage(&mut self, batch: &mut Batch, at: usize, value: &V) -> bool {
        match needs_drop::<V::Owned>() {
            true => Packed::at_hand(value).map(|value| batch.values[at] = value).is_some(),
            false => self.values.get_mut(at).map(|slot| *slot = value.to_owned()).is_some(),
        }
    }

    fn stage(&mut self, sorter: &mut Sorter, value: &V) -> Packed {
        if needs_drop::<V::Owned>() {
            return Packed::of(value, &mut sorter.staging);
        }
        self.values.resize_with(BATCH_RECORDS, || value.to_owned());
        self.values[sorter.batch.len] = value.to_owned();
        Packed::default()
    }

    fn insert(&mut self, sorter: &mut Sorter) -> Result<()> {
        match &mut self.buffer {
            Some(buffer) => {
                for at in 0..sorter.batch.len {
                    let combiner =
                        self.aggregator.create_combiner(&staged(&self.values, &sorter.batch, &sorter.staging, at));
                    sorter.batch.values[at] = Packed::of::<A::Combiner>(combiner.borrow(), &mut sorter.staging);
                }
                sorter.insert_pairs(buffer)
            }
            None => self.combine(sorter),
        }
    }
}

impl<'a, V: Data + ?Sized, A: Aggregator<V>> MapSideCombiner<'a, V, A> {
    fn new(aggregator: &'a A, table: CombiningMap<A::Combiner>) -> Self {
        MapSideCombiner { aggregator, values: Vec::new(), table, stretch: Stretch::default(), buffer: None }
    }

    fn combine(&mut self, sorter: &mut Sorter) -> Result<()> {
        sorter.batch.hash_long_keys(&sorter.staging);
        let (batch, source) = (&sorter.batch, sorter.staging.as_slice());
        let keys = &self.table.look_ahead(batch, source);
        let values = self.values.as_slice();
        let value = |at| staged::<V>(values, batch, source, at);
        sorter.spiller.insert(&mut self.table, &Combining { keys, aggregator: self.aggregator, value }, batch.len)?;

        self.stretch.records += batch.len as u64;
        if self.stretch.records >= STRETCH_RECORDS && sorter.map.task.config().combine == Combine::Adaptive {
            let keys = self.table.keys_ever();
            let Stretch { records, keys_before } =
                std::mem::replace(&mut self.stretch, Stretch { records: 0, keys_before: keys });
            let hits = 1.0 - (keys - keys_before) as f64 / records as f64;
            // A table that a twentieth of the records hit holds about a twentieth of the keys.
            let is_hopeless = self.table.size() as f64 >= hits * MOST_TABLE_BYTES.min(sorter.budget.total()) as f64;
            if hits < LEAST_HITS && is_hopeless {
                self.give_up(sorter)?;
            }
        }
        Ok(())
    }

    /// Moves the combiners to a pair buffer if there is room for both, and else spills them.
    #[cold]
    fn give_up(&mut self, sorter: &mut Sorter) -> Result<()> {
        let router = sorter.map.router;
        let buffer = self.buffer.insert(PairBuffer::new(router.segments()));
        if !sorter.spiller.allows(3 * self.table.size()) {
            sorter.spiller.spill(&mut self.table, SpillCause::Growth)?;
        }
        let mut staging = Vec::new();
        self.table.drain(None, |key, combiner| {
            let mut segment = [0];
            router.route(&[*key.packed], key.source, 0, &mut segment)?;
            staging.clear();
            buffer.push(segment[0], key, Packed::of(combiner, &mut staging).of_source(&staging))
        })?;
        self.table.release();
        Ok(())
    }
}

#[inline(always)]
fn staged<'a, V: Data + ?Sized>(copies: &'a [V::Owned], batch: &'a Batch, source: &'a [u8], at: usize) -> Cow<'a, V> {
    if needs_drop::<V::Owned>() { batch.record(at, source).1.decode() } else { Cow::Borrowed(copies[at].borrow()) }
}
