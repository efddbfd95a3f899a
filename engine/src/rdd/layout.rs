//! Operators that keep the records' type and only choose or move them.

use std::{ops::Range, sync::Arc};

use rand::{Rng, SeedableRng, rngs::Xoshiro256PlusPlus};

use super::{
    Dependency, Lineage,
    node::{Node, Plan},
    shuffle::passed_on,
};
use crate::{Data, Error, Partitioner, limits};

/// The `index`th of `slices` nearly equal parts of `0..len`.
pub(super) fn slice_of(len: usize, slices: usize, index: usize) -> Range<usize> {
    let edge = |index: usize| (index as u128 * len as u128 / slices as u128) as usize;
    edge(index)..edge(index + 1)
}

impl<K: ?Sized + 'static, V: ?Sized + 'static> Node<K, V> {
    #[track_caller]
    pub(super) fn union(self: &Arc<Self>, other: &Arc<Self>) -> Arc<Self> {
        let (left, right) = (self.clone(), other.clone());
        let dependencies = vec![Dependency::Narrow(left.clone()), Dependency::Narrow(right.clone())];
        if left.partitioner.is_some() && left.partitioner == right.partitioner {
            let plan =
                Plan { partitioner: left.partitioner.clone(), ..Plan::new("union", left.partitions(), dependencies) };
            return Node::new(self.context(), plan, move |task, partition, sink| {
                left.iterate(task, partition, sink)?;
                right.iterate(task, partition, sink)
            });
        }
        let partition_bytes = left.partition_bytes().zip(right.partition_bytes()).map(|(a, b)| [a, b].concat().into());
        let plan = Plan { partition_bytes, ..Plan::new("union", left.partitions() + right.partitions(), dependencies) };
        Node::new(self.context(), plan, move |task, partition, sink| match partition.checked_sub(left.partitions()) {
            None => left.iterate(task, partition, sink),
            Some(partition) => right.iterate(task, partition, sink),
        })
    }

    #[track_caller]
    pub(super) fn coalesce(self: &Arc<Self>, partitions: usize) -> Arc<Self> {
        let validity = limits::check_count("partitions", partitions, usize::MAX);
        let (parent, partitions) = (self.clone(), partitions.min(self.partitions()));
        let plan = Plan { partitions, validity, partition_bytes: None, ..self.narrow_plan("coalesce") };
        Node::new(self.context(), plan, move |task, partition, sink| {
            slice_of(parent.partitions(), partitions, partition).try_for_each(|each| parent.iterate(task, each, sink))
        })
    }

    #[track_caller]
    pub(super) fn sample(self: &Arc<Self>, with_replacement: bool, fraction: f64, seed: u64) -> Arc<Self> {
        let most = if with_replacement { 1e6 } else { 1.0 };
        let validity = match (0.0..=most).contains(&fraction) {
            true => Ok(()),
            false => Err(Error::Invalid(format!("the fraction must be from 0 to {most}, not {fraction}"))),
        };
        // Records lie one unit apart on a line, and one is taken for each event of a Poisson process in its unit.
        let rate = if with_replacement { fraction } else { -(-fraction).ln_1p() };
        let parent = self.clone();
        Node::new(self.context(), Plan { validity, ..self.keyed_plan("sample") }, move |task, partition, sink| {
            let mut random = Xoshiro256PlusPlus::seed_from_u64(seed ^ (partition as u64).rotate_left(40));
            let mut gap = || -(((random.next_u64() >> 12) as f64 + 0.5) / (1u64 << 52) as f64).ln() / rate.abs();
            let mut next_event = gap();
            parent.iterate(task, partition, &mut |key, value| {
                while next_event < 1.0 {
                    sink(key, value);
                    next_event = gap() + if with_replacement { next_event } else { 1.0 };
                }
                next_event -= 1.0;
            })
        })
    }
}

impl<K: Data + ?Sized, V: Data + ?Sized> Node<K, V> {
    #[track_caller]
    pub(super) fn repartition(self: &Arc<Self>, partitions: usize) -> Arc<Self> {
        passed_on(self, "repartition", Partitioner::round_robin(partitions))
    }
}
