//! Sorting a whole RDD.

use super::{PairRdd, Rdd};
use crate::{Data, KeyOrdering, Partitioner};

impl<K: Data + ?Sized, V: Data + ?Sized> PairRdd<K, V> {
    /// Sorts by key, into one partition per thread. The values of a key keep their order.
    ///
    /// The partitions are ranges of keys, chosen from a sample. Taking it computes this RDD once
    /// more, so [`cache`](Self::cache) one that is dear.
    #[doc = example!("let pairs = context.parallelize_pairs([(2, 'a'), (1, 'b'), (2, 'c')], 2);
assert_eq!(pairs.sort_by_key().values().collect()?, ['b', 'a', 'c']);")]
    #[track_caller]
    pub fn sort_by_key(&self) -> PairRdd<K, V>
    where
        K: Ord,
    {
        self.sort_by_key_with(self.context().config().threads)
    }

    /// [`sort_by_key`](Self::sort_by_key) into a number of partitions.
    #[doc = example!("let sorted = context.parallelize_pairs((0..100).rev().zip(0..), 2).sort_by_key_with(4);
assert_eq!((sorted.partitions(), sorted.first()?), (4, Some((0, 99))));")]
    #[track_caller]
    pub fn sort_by_key_with(&self, partitions: usize) -> PairRdd<K, V>
    where
        K: Ord,
    {
        self.sort_by_key_ordering(KeyOrdering::natural(), partitions)
    }

    /// [`sort_by_key_with`](Self::sort_by_key_with) in any order. See [`KeyOrdering`] for an example.
    #[track_caller]
    pub fn sort_by_key_ordering(&self, ordering: KeyOrdering<K>, partitions: usize) -> PairRdd<K, V> {
        let ranges = Partitioner::range(partitions, &self.0, &ordering);
        self.shuffle_for("sort_by_key", ranges).ordered_by(ordering).by_ranges().records()
    }
}

impl<T: Data + Ord + ?Sized> Rdd<T> {
    /// Sorts the records, as [`PairRdd::sort_by_key`] does keys.
    #[doc = example!("assert_eq!(context.parallelize([3, 1, 2], 2).sort().collect()?, [1, 2, 3]);")]
    #[track_caller]
    pub fn sort(&self) -> Rdd<T> {
        Rdd(self.as_keys().sort_by_key().0)
    }
}
