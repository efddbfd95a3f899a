//! The methods that plain and pair RDDs have alike, written once for both.

use super::{Lineage, Node, PairRdd, Rdd};
use crate::{Context, Data, Result, lock, scheduler};

/// `$four` is an example RDD of four records in two partitions.
macro_rules! common_methods {
    ($rdd:ident<$($type:ident),+>, $four:literal) => {
        impl<$($type: ?Sized + 'static),+> $rdd<$($type),+> {
            /// The number of partitions.
            #[doc = example!($four, "assert_eq!(rdd.partitions(), 2);")]
            pub fn partitions(&self) -> usize {
                self.0.partitions()
            }

            /// The context that made this RDD.
            #[doc = example!($four, "assert_eq!(rdd.context().config(), context.config());")]
            pub fn context(&self) -> &Context {
                self.0.context()
            }

            /// The lineage, an RDD to a line, with call sites and what is cached. `+-` marks a shuffle.
            #[doc = example!($four, "let lineage = rdd.repartition(3).to_debug_string();
assert!(lineage.starts_with(\"(3) [1] repartition at \"));
assert!(lineage.contains(\"\\n +-(2) [0] parallelize at \"));")]
            pub fn to_debug_string(&self) -> String {
                scheduler::describe(self.0.clone())
            }

            /// The records of both RDDs. A partitioner that they share is kept. For many RDDs, see
            /// [`Context::union`].
            #[doc = example!($four, "assert_eq!(rdd.union(&rdd).count()?, 8);")]
            #[track_caller]
            pub fn union(&self, other: &Self) -> Self {
                $rdd(Node::union(self.context(), vec![self.0.clone(), other.0.clone()]))
            }

            /// Joins neighbouring partitions into at most `partitions`, without a shuffle.
            #[doc = example!($four, "assert_eq!(rdd.coalesce(1).partitions(), 1);")]
            #[track_caller]
            pub fn coalesce(&self, partitions: usize) -> Self {
                $rdd(self.0.coalesce(partitions))
            }

            /// Keeps each record with probability `fraction`. The same seed keeps the same
            /// positions, and so the same records if they come in the same order.
            #[doc = example!($four, "let half = rdd.sample(0.5, 7);
assert_eq!(half.collect()?, half.collect()?);
assert_eq!(rdd.sample(1.0, 7).count()?, 4);")]
            #[track_caller]
            pub fn sample(&self, fraction: f64, seed: u64) -> Self {
                $rdd(self.0.sample(false, fraction, seed))
            }

            /// Repeats each record a Poisson-distributed number of times, with mean `fraction`.
            #[doc = example!($four, "assert!((3500..4500).contains(&rdd.sample_with_replacement(1000.0, 7).count()?));")]
            #[track_caller]
            pub fn sample_with_replacement(&self, fraction: f64, seed: u64) -> Self {
                $rdd(self.0.sample(true, fraction, seed))
            }

            /// The number of records.
            #[doc = example!($four, "assert_eq!(rdd.count()?, 4);")]
            #[track_caller]
            pub fn count(&self) -> Result<u64> {
                Ok(self.job().named("count").run(|_, records| records.count())?.into_iter().sum())
            }

            /// Frees what [`cache`](Self::cache) has kept, and keeps no more.
            #[doc = example!($four, "rdd.cache().count()?;
assert!(!rdd.unpersist().to_debug_string().contains(\"cached\"));")]
            pub fn unpersist(&self) -> Self {
                lock(&self.0.storage).cache = None;
                self.clone()
            }

            /// Whether a [`checkpoint`](Self::checkpoint) has been written. See there for an example.
            pub fn is_checkpointed(&self) -> bool {
                lock(&self.0.storage).is_checkpointed()
            }
        }

        impl<$($type: Data + ?Sized),+> $rdd<$($type),+> {
            /// Deals the records out evenly to `partitions`, through a shuffle. If they come out
            /// of another shuffle, each partition is first sorted, so that a retry deals them alike.
            #[doc = example!($four, "assert_eq!(rdd.repartition(2).run_job(|_, records| records.count())?, [2, 2]);")]
            #[track_caller]
            pub fn repartition(&self, partitions: usize) -> Self {
                $rdd(self.0.repartition(partitions))
            }

            /// Keeps each partition once it has been computed: encoded, in the
            /// [storage fraction](crate::Config::storage_fraction) of memory, and past that on disk.
            /// Returns the same RDD.
            #[doc = example!($four, "let rdd = rdd.cache();
assert_eq!(rdd.count()? + rdd.count()?, 8);
assert_eq!(context.metrics().input_records, 4);")]
            pub fn cache(&self) -> Self {
                self.0.cache();
                self.clone()
            }

            /// After the next job that uses this RDD, writes it to the scratch folder and forgets
            /// its parents, which frees their shuffle files. That computes it once more, unless it is
            /// cached. Returns the same RDD.
            #[doc = example!($four, "let rdd = rdd.repartition(3).checkpoint();
rdd.count()?;
assert!(rdd.is_checkpointed());
assert_eq!(rdd.to_debug_string().lines().count(), 1);")]
            pub fn checkpoint(&self) -> Self {
                self.0.checkpoint();
                self.clone()
            }
        }

        impl<$($type: ?Sized),+> Clone for $rdd<$($type),+> {
            fn clone(&self) -> Self {
                $rdd(self.0.clone())
            }
        }

        impl<$($type: ?Sized + 'static),+> std::fmt::Debug for $rdd<$($type),+> {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                formatter.write_str(&self.0.describe())
            }
        }
    };
}

common_methods!(Rdd<T>, "let rdd = context.parallelize(1..=4, 2);");
common_methods!(PairRdd<K, V>, "let rdd = context.parallelize_pairs([(1, 'a'), (2, 'b'), (3, 'c'), (4, 'd')], 2);");
