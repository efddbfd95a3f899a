//! Brings a reducer its records.

use std::sync::Arc;

use super::{ShuffleDependency, block::RecordWriter, runs::Runs};
use crate::{
    Data, Phase, Result, TaskContext,
    memory::Budget,
    rdd::{Dependency, Node},
};

/// Takes a partition one bucket at a time. All records of a key are in one bucket.
pub(crate) trait BucketSink {
    fn insert_block(&mut self, block: &[u8]) -> Result<()>;

    fn finish_bucket(&mut self, segment: u32) -> Result<()>;
}

pub(crate) enum ReduceInput<K: ?Sized, V: ?Sized> {
    Shuffled(Arc<ShuffleDependency>),
    /// RDDs that are partitioned as wanted already. A partition of theirs is one bucket.
    Local(Vec<Arc<Node<K, V>>>),
}

impl<K: Data + ?Sized, V: Data + ?Sized> ReduceInput<K, V> {
    pub fn dependencies(&self) -> Vec<Dependency> {
        match self {
            ReduceInput::Shuffled(shuffle) => vec![Dependency::Shuffle(shuffle.clone())],
            ReduceInput::Local(parents) => parents.iter().map(|parent| Dependency::Narrow(parent.clone())).collect(),
        }
    }

    /// Feeds `partition` to the sink that `make_sink` makes for the memory that reading leaves.
    pub fn read<S: BucketSink>(
        &self,
        task: &TaskContext,
        partition: usize,
        make_sink: impl FnOnce(Budget) -> S,
    ) -> Result<()> {
        match self {
            ReduceInput::Shuffled(shuffle) => {
                let mut runs = Runs::new(task, None, task.budget().merge_buffers());
                let fetching = task.enter(Phase::Fetch);
                for map in 0..shuffle.outputs.maps() {
                    task.check()?;
                    for run in shuffle.outputs.find(task, map, partition)? {
                        runs.add(run);
                        runs.make_room()?;
                    }
                }
                let cursors = runs.open(None)?;
                drop(fetching);
                let mut sink = make_sink(task.budget().less(cursors.memory()));
                cursors.drain_into(task, &mut sink)
            }
            ReduceInput::Local(parents) => {
                let mut sink = make_sink(task.budget());
                RecordWriter::raw(&mut |block| sink.insert_block(block.bytes), |out| {
                    parents.iter().try_for_each(|parent| {
                        parent.iterate(task, partition, &mut |key, value| task.guard(|| out.write_pair(key, value)))
                    })
                })?;
                sink.finish_bucket(0)
            }
        }
    }
}
