//! Operators of a pair RDD that work record by record. Those that keep the keys keep the partitioner.

use super::{PairRdd, PairRecords, Rdd};
use crate::{BoxError, Partitioner, TaskContext};

/// An example on the pairs `('a', 1)` and `('b', 2)`.
macro_rules! on_pairs {
    ($code:literal) => {
        example!("let pairs = context.parallelize_pairs([('a', 1), ('b', 2)], 2);", $code)
    };
}

impl<K: ?Sized + 'static, V: ?Sized + 'static> PairRdd<K, V> {
    /// How the keys are known to be partitioned, if they are.
    #[doc = on_pairs!("assert_eq!(pairs.partitioner(), None);
assert_eq!(pairs.partition_by(3).map_values(|n| n + 1).partitioner(), Some(Partitioner::hash(3)));")]
    pub fn partitioner(&self) -> Option<Partitioner<K>> {
        self.0.partitioner.clone()
    }

    /// The keys.
    #[doc = on_pairs!("assert_eq!(pairs.keys().collect()?, ['a', 'b']);")]
    #[track_caller]
    pub fn keys(&self) -> Rdd<K> {
        Rdd(self.0.transform(self.0.keyed_plan("keys"), |_, key, _, sink| sink(key, &())))
    }

    /// The values.
    #[doc = on_pairs!("assert_eq!(pairs.values().collect()?, [1, 2]);")]
    #[track_caller]
    pub fn values(&self) -> Rdd<V> {
        Rdd(self.0.transform(self.0.narrow_plan("values"), |_, _, value, sink| sink(value, &())))
    }

    /// Turns each value into another.
    #[doc = on_pairs!("assert_eq!(pairs.map_values(|n| n * 10).collect()?, [('a', 10), ('b', 20)]);")]
    #[track_caller]
    pub fn map_values<W: 'static>(&self, map: impl Fn(&V) -> W + Send + Sync + 'static) -> PairRdd<K, W> {
        PairRdd(self.0.transform(self.0.keyed_plan("map_values"), move |_, key, value, sink| sink(key, &map(value))))
    }

    /// Turns each value into any number of others, under the same key.
    #[doc = on_pairs!("let counted_up = pairs.flat_map_values(|&n, out| (1..=n).for_each(|i| out(&i)));
assert_eq!(counted_up.collect()?, [('a', 1), ('b', 1), ('b', 2)]);")]
    #[track_caller]
    pub fn flat_map_values<W: ?Sized + 'static>(
        &self,
        map: impl Fn(&V, &mut dyn FnMut(&W)) + Send + Sync + 'static,
    ) -> PairRdd<K, W> {
        let plan = self.0.keyed_plan("flat_map_values");
        PairRdd(self.0.transform(plan, move |_, key, value, sink| map(value, &mut |mapped| sink(key, mapped))))
    }

    /// Keeps the pairs that `keep` accepts.
    #[doc = on_pairs!("assert_eq!(pairs.filter(|_, &n| n > 1).collect()?, [('b', 2)]);")]
    #[track_caller]
    pub fn filter(&self, keep: impl Fn(&K, &V) -> bool + Send + Sync + 'static) -> PairRdd<K, V> {
        PairRdd(self.0.filter(keep))
    }

    /// Turns each pair into a plain record.
    #[doc = on_pairs!("assert_eq!(pairs.map(|key, n| format!(\"{key}{n}\")).collect()?, [\"a1\", \"b2\"]);")]
    #[track_caller]
    pub fn map<U: 'static>(&self, map: impl Fn(&K, &V) -> U + Send + Sync + 'static) -> Rdd<U> {
        Rdd(self.0.transform(self.0.narrow_plan("map"), move |_, key, value, sink| sink(&map(key, value), &())))
    }

    /// Turns each pair into any number of plain records.
    #[doc = on_pairs!("assert_eq!(pairs.flat_map(|key, &n, out| (0..n).for_each(|_| out(key))).collect()?, ['a', 'b', 'b']);")]
    #[track_caller]
    pub fn flat_map<U: ?Sized + 'static>(
        &self,
        map: impl Fn(&K, &V, &mut dyn FnMut(&U)) + Send + Sync + 'static,
    ) -> Rdd<U> {
        let plan = self.0.narrow_plan("flat_map");
        Rdd(self.0.transform(plan, move |_, key, value, sink| map(key, value, &mut |mapped| sink(mapped, &()))))
    }

    /// Turns each pair into any number of other pairs.
    #[doc = on_pairs!("assert_eq!(pairs.flat_map_to_pair(|key, n, out| out(n, key)).collect()?, [(1, 'a'), (2, 'b')]);")]
    #[track_caller]
    pub fn flat_map_to_pair<K2: ?Sized + 'static, V2: ?Sized + 'static>(
        &self,
        map: impl Fn(&K, &V, &mut dyn FnMut(&K2, &V2)) + Send + Sync + 'static,
    ) -> PairRdd<K2, V2> {
        PairRdd(
            self.0.transform(self.0.narrow_plan("flat_map_to_pair"), move |_, key, value, sink| map(key, value, sink)),
        )
    }

    /// As [`flat_map_to_pair`](Self::flat_map_to_pair), but an error fails the task.
    #[doc = on_pairs!("let small = pairs.try_flat_map_to_pair(|key, &n, out| u8::try_from(200 * n).map(|n| out(key, &n)));
assert!(small.count().is_err());")]
    #[track_caller]
    pub fn try_flat_map_to_pair<K2: ?Sized + 'static, V2: ?Sized + 'static, E: Into<BoxError>>(
        &self,
        map: impl Fn(&K, &V, &mut dyn FnMut(&K2, &V2)) -> Result<(), E> + Send + Sync + 'static,
    ) -> PairRdd<K2, V2> {
        PairRdd(self.0.transform(self.0.narrow_plan("flat_map_to_pair"), move |task, key, value, sink| {
            map(key, value, sink).unwrap_or_else(|error| task.fail(error));
        }))
    }

    /// Turns each partition into another, with whatever state `map` keeps while it does.
    #[doc = on_pairs!("let sizes = pairs.map_partitions(|_task, records, out| out(&records.partition(), &records.count()));
assert_eq!(sizes.collect()?, [(0, 1), (1, 1)]);")]
    #[track_caller]
    pub fn map_partitions<K2: ?Sized + 'static, V2: ?Sized + 'static>(
        &self,
        map: impl Fn(&TaskContext, PairRecords<K, V>, &mut dyn FnMut(&K2, &V2)) + Send + Sync + 'static,
    ) -> PairRdd<K2, V2> {
        PairRdd(self.0.map_partitions(map))
    }
}
