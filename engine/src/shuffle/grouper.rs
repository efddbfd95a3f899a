//! Groups or sorts a reducer's records, one bucket at a time.

use std::{rc::Rc, sync::Arc};

use super::{
    BucketSink, Order,
    batch::Batch,
    block::RecordWriter,
    collections::{GroupTable, Grouping},
    cursor::Run,
    merge::KeyMerge,
    packed::Packed,
    spiller::Spiller,
    values::{Group, ValueList},
};
use crate::{
    Phase, Result, Side, TaskContext,
    memory::{Budget, Growable},
    scheduler::Tracked,
};

/// Takes a key with the values of each side.
pub(crate) trait GroupSink<const SIDES: usize>: FnMut(&[u8], [Group; SIDES]) {}

impl<const SIDES: usize, F: FnMut(&[u8], [Group; SIDES])> GroupSink<SIDES> for F {}

pub(crate) struct ExternalGrouper<const SIDES: usize, F> {
    task: TaskContext,
    budget: Budget,
    order: Order,
    is_ordered: bool,
    /// False for a sort, whose sink takes the values of a key in any number of groups.
    needs_whole_groups: bool,
    table: GroupTable<SIDES>,
    spiller: Spiller,
    batch: Box<Batch>,
    sink: F,
}

impl<const SIDES: usize, F: GroupSink<SIDES>> ExternalGrouper<SIDES, F> {
    const TAG_BYTES: usize = if SIDES > 1 { 1 } else { 0 };

    pub fn new(task: &TaskContext, budget: Budget, order: Option<&Order>, keeps_values: bool, sink: F) -> Self {
        let (is_ordered, order) = (order.is_some(), order.cloned().unwrap_or(Order::HASHED));
        let table = GroupTable::new(order.clone(), keeps_values);
        let spiller = Spiller::new(task, budget, Some(Side::Reduce), &table);
        let (task, batch) = (task.clone(), Box::new(Batch::new()));
        ExternalGrouper { task, budget, order, is_ordered, needs_whole_groups: true, table, spiller, batch, sink }
    }

    /// Lets a key's values come in several groups, one after another, which spares a large one the disk.
    pub fn in_pieces(self) -> Self {
        ExternalGrouper { needs_whole_groups: false, ..self }
    }

    fn merge_spills(&mut self) -> Result<()> {
        let mut merge = {
            let _phase = self.task.enter(Phase::Merge);
            KeyMerge::new(self.spiller.open_runs(&mut self.table)?, &self.order)?
        };
        // Vectors that double can hold twice their contents, and the merge may take half of the budget.
        let spool_bytes = (self.budget.total() / 4 / SIDES).clamp(4 << 10, 16 << 20);
        let mut spools: [Spool; SIDES] = std::array::from_fn(|_| Spool::new(&self.task));
        let mut key = Vec::new();
        while let Some((next, _)) = merge.current() {
            next.clone_into(&mut key);
            while let Some(value) = merge.value_of(&key) {
                let spool = &mut spools[GroupTable::<SIDES>::side_of(value)];
                spool.push(value);
                merge.advance()?;
                if spool.bytes() >= spool_bytes {
                    if !self.needs_whole_groups {
                        break;
                    }
                    spool.overflow()?;
                }
            }
            self.task.check()?;
            (self.sink)(&key, spools.each_mut().map(|spool| spool.lend(Self::TAG_BYTES)));
            spools.iter_mut().for_each(|spool| ValueList::edit(&mut spool.list).clear());
        }
        Ok(())
    }
}

impl<const SIDES: usize, F: GroupSink<SIDES>> BucketSink for ExternalGrouper<SIDES, F> {
    fn insert_block(&mut self, block: &[u8]) -> Result<()> {
        let _phase = self.task.enter(Phase::Reduce);
        let (batch, mut at) = (&mut *self.batch, 0);
        while batch.refill(block, &mut at) {
            let keys = &self.table.look_ahead(batch, block);
            self.spiller.insert(&mut self.table, &Grouping { keys, values: &batch.values }, batch.len)?;
        }
        Ok(())
    }

    fn finish_bucket(&mut self, _segment: u32) -> Result<()> {
        if self.spiller.has_spilled() {
            return self.merge_spills();
        }
        let (task, sink) = (&self.task, &mut self.sink);
        self.table.drain(self.is_ordered, |key, list, sides| {
            task.check()?;
            let group = |in_memory| Group {
                task: task.clone(),
                on_disk: None,
                list: list.clone(),
                in_memory,
                tag_bytes: Self::TAG_BYTES,
            };
            sink(key.bytes(), sides.clone().map(group));
            Ok(())
        })
    }
}

/// Collects one side of one key out of a merge, on disk if it is large, so that the caller can go
/// over it more than once.
struct Spool {
    task: TaskContext,
    list: Rc<ValueList>,
    on_disk: Option<Box<(Run, u64)>>,
    tracked: Tracked,
}

impl Spool {
    fn new(task: &TaskContext) -> Self {
        Spool { task: task.clone(), list: Rc::default(), on_disk: None, tracked: task.track() }
    }

    fn bytes(&self) -> usize {
        size_of_val(self.list.handles.as_slice()) + self.list.long_values.len()
    }

    fn push(&mut self, value: &[u8]) {
        let list = ValueList::edit(&mut self.list);
        if list.handles.len() == list.handles.capacity() || !list.has_room_for(value.len()) {
            list.handles.grow(1);
            list.long_values.grow(ValueList::long_bytes(value.len()));
            self.tracked.set(list.handles.allocated_bytes() + list.long_values.allocated_bytes());
        }
        let handle = list.store(Packed::within(value, 0..value.len()).of_source(value));
        list.handles.push(handle);
    }

    /// Moves the values in memory to the end of those on disk.
    fn overflow(&mut self) -> Result<()> {
        let (task, list) = (&self.task, ValueList::edit(&mut self.list));
        let _phase = task.enter(Phase::Merge);
        let earlier = self.on_disk.take();
        let (file, offset) = match earlier.as_deref() {
            Some((run, _)) => (run.file.clone(), run.bytes.end),
            None => (Arc::new(task.scratch().unique_file("group")), 0),
        };
        let values = 0..list.handles.len();
        let (mut run, calls) = Run::write(task, &file, offset, task.config().file_buffer, |sink| {
            RecordWriter::sealed(task, sink, |out| values.clone().try_for_each(|at| out.write_pair(&(), list.get(at))))
        })?;
        task.count(|metrics| {
            metrics.write_calls += calls;
            metrics.merge_passes += u64::from(earlier.is_none());
        });
        let (largest_block, count) = earlier.map_or((0, 0), |earlier| (earlier.0.largest_block, earlier.1));
        (run.bytes.start, run.largest_block) = (0, run.largest_block.max(largest_block));
        self.on_disk = Some(Box::new((run, count + values.len() as u64)));
        list.clear();
        Ok(())
    }

    fn lend(&mut self, tag_bytes: usize) -> Group {
        let in_memory = 0..self.list.handles.len() as u32;
        Group { task: self.task.clone(), on_disk: self.on_disk.take(), list: self.list.clone(), in_memory, tag_bytes }
    }
}
