//! Which reducer a key goes to, and which bucket there.

use std::{marker::PhantomData, sync::Arc};

use super::{
    Buckets, KeyOrdering,
    batch::Positions,
    packed::Packed,
    range_bounds::{Bounds, RangeBounds},
};
use crate::{Data, Error, Result, data::decoded, rdd::Node, scheduler::Job};

/// Assigns keys to partitions. Wherever one is taken, a number stands for [`Partitioner::hash`].
///
/// RDDs with equal partitioners are combined and joined without another shuffle. Hash partitioners
/// are equal when their sizes are; any other is equal only to its clones.
///
/// ```
/// use spillbench_engine::{Context, Partitioner};
///
/// let by_decade = Partitioner::custom(3, |year: &u32| (*year as usize - 1990) / 10);
/// let films = Context::new(Default::default())?.parallelize_pairs([(2012, 'c'), (1994, 'a'), (2001, 'b')], 2);
/// let films = films.partition_by(by_decade.clone());
/// assert_eq!(films.values().collect()?, ['a', 'b', 'c']);
/// assert_eq!(films.partitioner(), Some(by_decade));
/// # Ok::<(), spillbench_engine::Error>(())
/// ```
pub struct Partitioner<K: ?Sized> {
    partitions: usize,
    kind: Kind,
    key_type: PhantomData<fn(&K)>,
}

type Choose = dyn Fn(&[u8]) -> usize + Send + Sync;

#[derive(Clone)]
enum Kind {
    /// Sets each key's partition, given their number.
    Hash(fn(&[Packed], &[u8], u32, &mut [u32])),
    Custom(Arc<Choose>),
    Range(Arc<RangeBounds>),
    RoundRobin,
}

impl<K: Data + ?Sized> Partitioner<K> {
    /// Spark's `HashPartitioner`: the non-negative remainder of [`Data::partition_hash`].
    pub fn hash(partitions: usize) -> Self {
        Self::of(partitions, Kind::Hash(partition_by_hash::<K>))
    }

    /// Sends a key to the partition that `choose` returns. One past the last fails the job.
    pub fn custom(partitions: usize, choose: impl Fn(&K) -> usize + Send + Sync + 'static) -> Self {
        Self::of(partitions, Kind::Custom(Arc::new(move |key| choose(&decoded(key)))))
    }

    /// Ranges of about equal size, from a sample that is taken when a job first needs them.
    pub(crate) fn range<V: ?Sized + 'static>(
        partitions: usize,
        of: &Arc<Node<K, V>>,
        ordering: &KeyOrdering<K>,
    ) -> Self {
        Self::of(partitions, Kind::Range(Arc::new(RangeBounds::new(partitions, of, ordering.order.clone()))))
    }

    /// Deals records out in turn, whatever their keys.
    pub(crate) fn round_robin(partitions: usize) -> Self {
        Self::of(partitions, Kind::RoundRobin)
    }

    fn of(partitions: usize, kind: Kind) -> Self {
        Partitioner { partitions, kind, key_type: PhantomData }
    }
}

impl<K: ?Sized> Partitioner<K> {
    /// The number of partitions.
    pub fn partitions(&self) -> usize {
        self.partitions
    }

    /// This may run a stage, to sample the keys. `bucket_bits` is what the shuffle's size calls for.
    pub(super) fn router(&self, job: &Job, buckets: Buckets, bucket_bits: u32) -> Result<Router> {
        let bounds = match &self.kind {
            Kind::Range(range) => Some(range.bounds(job)?),
            _ => None,
        };
        let bucket_bits = match (buckets, &bounds) {
            (Buckets::Hashed, _) => bucket_bits,
            (Buckets::Ranges, Some(bounds)) => bounds.bucket_bits,
            _ => 0,
        };
        Ok(Router { partitions: self.partitions as u32, bucket_bits, buckets, kind: self.kind.clone(), bounds })
    }
}

impl<K: ?Sized> Clone for Partitioner<K> {
    fn clone(&self) -> Self {
        Partitioner { partitions: self.partitions, kind: self.kind.clone(), key_type: PhantomData }
    }
}

impl<K: ?Sized> PartialEq for Partitioner<K> {
    fn eq(&self, other: &Self) -> bool {
        match (&self.kind, &other.kind) {
            (Kind::Hash(_), Kind::Hash(_)) => self.partitions == other.partitions,
            (Kind::Custom(a), Kind::Custom(b)) => Arc::ptr_eq(a, b),
            (Kind::Range(a), Kind::Range(b)) => Arc::ptr_eq(a, b),
            _ => false,
        }
    }
}

impl<K: ?Sized> std::fmt::Debug for Partitioner<K> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let kind = match self.kind {
            Kind::Hash(_) => "hash",
            Kind::Custom(_) => "custom",
            Kind::Range(_) => "range",
            Kind::RoundRobin => "round robin",
        };
        write!(formatter, "{kind}({})", self.partitions)
    }
}

impl<K: Data + ?Sized> From<usize> for Partitioner<K> {
    fn from(partitions: usize) -> Self {
        Partitioner::hash(partitions)
    }
}

fn partition_by_hash<K: Data + ?Sized>(keys: &[Packed], source: &[u8], partitions: u32, out: &mut [u32]) {
    if partitions == 1 {
        return out.fill(0);
    }
    let mut slow = Positions::new();
    for (at, (key, hash)) in keys.iter().zip(out.iter_mut()).enumerate() {
        let (quick, is_right) = key.quick_partition_hash::<K>();
        *hash = quick as u32;
        slow.add_if(at, !is_right);
    }
    slow.iter().for_each(|at| out[at] = K::partition_hash_of_encoding(keys[at].bytes(source)) as u32);
    if partitions.is_power_of_two() {
        out.iter_mut().for_each(|hash| *hash &= partitions - 1);
    } else {
        out.iter_mut().for_each(|hash| *hash = (*hash as i32).rem_euclid(partitions as i32) as u32);
    }
}

/// Gives keys their segments: the partition, and below it `bucket_bits` for the bucket.
#[derive(Clone)]
pub(crate) struct Router {
    pub partitions: u32,
    pub bucket_bits: u32,
    buckets: Buckets,
    kind: Kind,
    bounds: Option<Arc<Bounds>>,
}

impl Router {
    pub fn segments(&self) -> usize {
        (self.partitions as usize) << self.bucket_bits
    }

    /// Whether `route` needs long keys to have their hashes.
    pub fn hashes_keys(&self) -> bool {
        self.buckets == Buckets::Hashed
    }

    /// `turn` is the position of the first key among those dealt out in turn.
    pub fn route(&self, keys: &[Packed], source: &[u8], turn: u64, segments: &mut [u32]) -> Result<()> {
        let segments = &mut segments[..keys.len()];
        match (&self.kind, &self.bounds) {
            (Kind::Hash(partition), _) => partition(keys, source, self.partitions, segments),
            (Kind::Custom(choose), _) => {
                for (key, segment) in keys.iter().zip(segments.iter_mut()) {
                    *segment = self.checked(choose(key.bytes(source)))?;
                }
            }
            (_, Some(bounds)) => {
                bounds.find(keys, source, segments);
                if self.buckets == Buckets::Ranges {
                    return Ok(());
                }
                segments.iter_mut().for_each(|segment| *segment >>= bounds.bucket_bits);
            }
            (_, None) => {
                for (segment, turn) in segments.iter_mut().zip(turn..) {
                    *segment = (turn % u64::from(self.partitions)) as u32;
                }
            }
        }
        if self.bucket_bits > 0 {
            for (key, segment) in keys.iter().zip(segments) {
                *segment = *segment << self.bucket_bits | (key.bucket_hash() >> (64 - self.bucket_bits)) as u32;
            }
        }
        Ok(())
    }

    fn checked(&self, partition: usize) -> Result<u32> {
        u32::try_from(partition).ok().filter(|&partition| partition < self.partitions).ok_or_else(|| {
            Error::Invalid(format!("a partitioner of {} partitions chose partition {partition}", self.partitions))
        })
    }
}
