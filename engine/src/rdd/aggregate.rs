//! Operators that bring the values of each key together.
//!
//! Each has a `_with` form that takes a number of reducers or a partitioner. The plain form keeps the
//! RDD's partitioner, or else makes one partition per thread.

use super::{PairRdd, Rdd};
use crate::{
    Data, OwnedData, Partitioner, Values,
    shuffle::{Functions, Reduce},
};

/// An example on the pairs `('a', 1)`, `('b', 2)` and `('a', 3)`, which `$code` turns into `result`.
macro_rules! gives {
    ($code:literal, $expected:literal) => {
        example!(
            "let pairs = context.parallelize_pairs([('a', 1), ('b', 2), ('a', 3)], 2);",
            $code,
            concat!("assert_eq!(result.sort_by_key().collect()?, ", $expected, ");")
        )
    };
}

impl<K: Data + ?Sized, V: Data + ?Sized> PairRdd<K, V> {
    /// Turns the values of each key into one combiner. Both merges work in place, and must be associative.
    #[doc = gives!(
        "let result = pairs.combine_by_key(|&n| vec![n], |list, &n| list.push(n), |list, more| list.extend(more));",
        "[('a', vec![1, 3]), ('b', vec![2])]"
    )]
    #[track_caller]
    pub fn combine_by_key<C: OwnedData>(
        &self,
        create_combiner: impl Fn(&V) -> C + Send + Sync + 'static,
        merge_value: impl Fn(&mut C, &V) + Send + Sync + 'static,
        merge_combiners: impl Fn(&mut C, &C) + Send + Sync + 'static,
    ) -> PairRdd<K, C> {
        self.combine_by_key_with(self.default_partitioner(), create_combiner, merge_value, merge_combiners)
    }

    /// [`combine_by_key`](Self::combine_by_key) with a number of reducers or a partitioner.
    #[doc = gives!("let result = pairs.combine_by_key_with(8, |_| 1, |n, _| *n += 1, |n, m| *n += m);", "[('a', 2), ('b', 1)]")]
    #[track_caller]
    pub fn combine_by_key_with<C: OwnedData>(
        &self,
        partitioner: impl Into<Partitioner<K>>,
        create_combiner: impl Fn(&V) -> C + Send + Sync + 'static,
        merge_value: impl Fn(&mut C, &V) + Send + Sync + 'static,
        merge_combiners: impl Fn(&mut C, &C) + Send + Sync + 'static,
    ) -> PairRdd<K, C> {
        self.shuffle_for("combine_by_key", partitioner.into()).combine(Functions(
            create_combiner,
            merge_value,
            merge_combiners,
        ))
    }

    /// Combines the values of each key with `reduce`, which must be associative.
    #[doc = gives!("let result = pairs.reduce_by_key(|a, b| a + b);", "[('a', 4), ('b', 2)]")]
    #[track_caller]
    pub fn reduce_by_key(&self, reduce: impl Fn(&V, &V) -> V::Owned + Send + Sync + 'static) -> PairRdd<K, V> {
        self.reduce_by_key_with(self.default_partitioner(), reduce)
    }

    /// [`reduce_by_key`](Self::reduce_by_key) with a number of reducers or a partitioner.
    #[doc = gives!("let result = pairs.reduce_by_key_with(8, |a, b| *a.max(b));", "[('a', 3), ('b', 2)]")]
    #[track_caller]
    pub fn reduce_by_key_with(
        &self,
        partitioner: impl Into<Partitioner<K>>,
        reduce: impl Fn(&V, &V) -> V::Owned + Send + Sync + 'static,
    ) -> PairRdd<K, V> {
        self.shuffle_for("reduce_by_key", partitioner.into()).combine(Reduce { zero: None, reduce })
    }

    /// As [`combine_by_key`](Self::combine_by_key), with combiners that start as `zero`. A key may
    /// get many of those, so merging one must change nothing.
    #[doc = gives!(
        "let result = pairs.aggregate_by_key((0, 0), |(sum, count), n| (*sum, *count) = (*sum + n, *count + 1), |a, b| *a = (a.0 + b.0, a.1 + b.1));",
        "[('a', (4, 2)), ('b', (2, 1))]"
    )]
    #[track_caller]
    pub fn aggregate_by_key<C: OwnedData>(
        &self,
        zero: C,
        merge_value: impl Fn(&mut C, &V) + Send + Sync + 'static,
        merge_combiners: impl Fn(&mut C, &C) + Send + Sync + 'static,
    ) -> PairRdd<K, C> {
        self.aggregate_by_key_with(self.default_partitioner(), zero, merge_value, merge_combiners)
    }

    /// [`aggregate_by_key`](Self::aggregate_by_key) with a number of reducers or a partitioner.
    #[doc = gives!("let result = pairs.aggregate_by_key_with(8, 0, |n, _| *n += 1, |n, m| *n += m);", "[('a', 2), ('b', 1)]")]
    #[track_caller]
    pub fn aggregate_by_key_with<C: OwnedData>(
        &self,
        partitioner: impl Into<Partitioner<K>>,
        zero: C,
        merge_value: impl Fn(&mut C, &V) + Send + Sync + 'static,
        merge_combiners: impl Fn(&mut C, &C) + Send + Sync + 'static,
    ) -> PairRdd<K, C> {
        let merge_value = std::sync::Arc::new(merge_value);
        let merge_first = merge_value.clone();
        let create = move |value: &V| {
            let mut combiner = zero.clone();
            merge_first(&mut combiner, value);
            combiner
        };
        let merge_value = move |combiner: &mut C, value: &V| merge_value(combiner, value);
        self.shuffle_for("aggregate_by_key", partitioner.into()).combine(Functions(
            create,
            merge_value,
            merge_combiners,
        ))
    }

    /// As [`reduce_by_key`](Self::reduce_by_key), starting from `zero`, which must change nothing.
    #[doc = gives!("let result = pairs.fold_by_key(1, |a, b| a * b);", "[('a', 3), ('b', 2)]")]
    #[track_caller]
    pub fn fold_by_key(
        &self,
        zero: V::Owned,
        fold: impl Fn(&V, &V) -> V::Owned + Send + Sync + 'static,
    ) -> PairRdd<K, V> {
        self.fold_by_key_with(self.default_partitioner(), zero, fold)
    }

    /// [`fold_by_key`](Self::fold_by_key) with a number of reducers or a partitioner.
    #[doc = gives!("let result = pairs.fold_by_key_with(8, 0, |a, b| a + b);", "[('a', 4), ('b', 2)]")]
    #[track_caller]
    pub fn fold_by_key_with(
        &self,
        partitioner: impl Into<Partitioner<K>>,
        zero: V::Owned,
        fold: impl Fn(&V, &V) -> V::Owned + Send + Sync + 'static,
    ) -> PairRdd<K, V> {
        self.shuffle_for("fold_by_key", partitioner.into()).combine(Reduce { zero: Some(zero), reduce: fold })
    }

    /// Each key once, with its [`Values`], however many those are.
    #[doc = gives!("let result = pairs.group_by_key().map_values(Values::to_vec);", "[('a', vec![1, 3]), ('b', vec![2])]")]
    #[track_caller]
    pub fn group_by_key(&self) -> PairRdd<K, Values<V>> {
        self.group_by_key_with(self.default_partitioner())
    }

    /// [`group_by_key`](Self::group_by_key) with a number of reducers or a partitioner.
    #[doc = gives!("let result = pairs.group_by_key_with(8).map_values(Values::len);", "[('a', 2), ('b', 1)]")]
    #[track_caller]
    pub fn group_by_key_with(&self, partitioner: impl Into<Partitioner<K>>) -> PairRdd<K, Values<V>> {
        self.shuffle_for("group_by_key", partitioner.into()).groups()
    }
}

impl<T: Data + ?Sized> Rdd<T> {
    /// Each record once.
    #[doc = example!("assert_eq!(context.parallelize([2, 1, 2], 2).distinct().sort().collect()?, [1, 2]);")]
    #[track_caller]
    pub fn distinct(&self) -> Rdd<T> {
        self.distinct_with(self.as_keys().default_partitioner())
    }

    /// [`distinct`](Self::distinct) with a number of reducers or a partitioner.
    #[doc = example!("assert_eq!(context.parallelize([2, 1, 2], 2).distinct_with(8).count()?, 2);")]
    #[track_caller]
    pub fn distinct_with(&self, partitioner: impl Into<Partitioner<T>>) -> Rdd<T> {
        Rdd(self
            .as_keys()
            .shuffle_for("distinct", partitioner.into())
            .combine(Reduce { zero: None, reduce: |(): &(), (): &()| () })
            .0)
    }
}
