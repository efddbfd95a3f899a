//! Orders of keys, applied to their encoded bytes.

use std::{cmp::Ordering, marker::PhantomData, sync::Arc};

use xxhash_rust::xxh3::xxh3_64;

use crate::{
    Data,
    data::{bytes_prefix, decoded},
};

/// An order for the keys of a shuffle. Different keys that it calls equal stay different keys, and
/// follow each other in the order of their encodings.
///
/// ```
/// use spillbench_engine::{Context, KeyOrdering};
///
/// let prices = Context::new(Default::default())?.parallelize_pairs([(2.5, 'b'), (-1.0, 'c'), (7.0, 'a')], 2);
/// let dearest_first = KeyOrdering::by(f64::total_cmp).reversed();
/// assert_eq!(prices.sort_by_key_ordering(dearest_first, 2).values().collect()?, ['a', 'b', 'c']);
/// # Ok::<(), spillbench_engine::Error>(())
/// ```
pub struct KeyOrdering<K: ?Sized> {
    pub(crate) order: Order,
    key_type: PhantomData<fn(&K)>,
}

impl<K: Data + ?Sized> KeyOrdering<K> {
    /// The order of the key's `Ord`. Text is ordered by code point, where Java goes by UTF-16 unit.
    pub fn natural() -> Self
    where
        K: Ord,
    {
        if K::SORTS_AS_BYTES {
            return Self::of(Kind::Bytes);
        }
        let compare = Arc::new(|a: &[u8], b: &[u8]| (*decoded::<K>(a)).cmp(&decoded(b)));
        Self::of(Kind::Decoded { prefix: |key| decoded::<K>(key).sort_prefix(), compare })
    }

    /// The order of a function, which must be a total one. Each comparison decodes two keys.
    pub fn by(compare: impl Fn(&K, &K) -> Ordering + Send + Sync + 'static) -> Self {
        let compare = Arc::new(move |a: &[u8], b: &[u8]| compare(&decoded(a), &decoded(b)));
        Self::of(Kind::Decoded { prefix: |_| 0, compare })
    }

    /// The same order, backwards.
    pub fn reversed(mut self) -> Self {
        self.order.flip = !self.order.flip;
        self
    }

    fn of(kind: Kind) -> Self {
        KeyOrdering { order: Order { kind, flip: 0 }, key_type: PhantomData }
    }
}

impl<K: ?Sized> Clone for KeyOrdering<K> {
    fn clone(&self) -> Self {
        KeyOrdering { order: self.order.clone(), key_type: PhantomData }
    }
}

/// A total order of encoded keys, in which only identical keys are equal.
#[derive(Clone)]
pub(crate) struct Order {
    kind: Kind,
    /// All ones if the order is reversed.
    flip: u64,
}

type Compare = dyn Fn(&[u8], &[u8]) -> Ordering + Send + Sync;

#[derive(Clone)]
enum Kind {
    Hashed,
    Bytes,
    Decoded { prefix: fn(&[u8]) -> u64, compare: Arc<Compare> },
}

/// Past this many shared bytes, ties are settled by comparing.
const MOST_PREFIX_BYTES: usize = 256;

impl Order {
    /// For spills where any order will do.
    pub const HASHED: Order = Order { kind: Kind::Hashed, flip: 0 };

    /// Whether any bytes, and not only whole keys, can be compared.
    pub fn is_bytewise(&self) -> bool {
        matches!(self.kind, Kind::Bytes)
    }

    /// Keys with different prefixes are in the order of those.
    #[inline]
    pub fn prefix(&self, key: &[u8]) -> u64 {
        self.flip
            ^ match &self.kind {
                Kind::Hashed => xxh3_64(key),
                Kind::Bytes => bytes_prefix(key),
                Kind::Decoded { prefix, .. } => prefix(key),
            }
    }

    /// The order of two keys with the same prefix.
    #[inline]
    pub fn compare(&self, a: &[u8], b: &[u8]) -> Ordering {
        let ordering = match &self.kind {
            Kind::Decoded { compare, .. } if a != b => compare(a, b).then_with(|| a.cmp(b)),
            _ => a.cmp(b),
        };
        if self.flip == 0 { ordering } else { ordering.reverse() }
    }

    /// Sorts the numbers in `items` by their keys. The first of each pair is scratch space.
    pub fn sort<'a>(&self, items: &mut [(u64, u32)], key: &dyn Fn(u32) -> &'a [u8]) {
        self.sort_from(0, items, key);
    }

    /// Keys that are sorted as bytes and agree in a prefix, as URLs do, go on with the next eight bytes.
    fn sort_from<'a>(&self, depth: usize, items: &mut [(u64, u32)], key: &dyn Fn(u32) -> &'a [u8]) {
        for (prefix, number) in items.iter_mut() {
            *prefix = self.prefix(key(*number).get(depth..).unwrap_or_default());
        }
        items.sort_unstable_by_key(|item| item.0);
        for tied in items.chunk_by_mut(|a, b| a.0 == b.0).filter(|tied| tied.len() > 1) {
            if self.is_bytewise() && tied.len() > 4 && depth < MOST_PREFIX_BYTES {
                self.sort_from(depth + 8, tied, key);
            } else {
                tied.sort_unstable_by(|a, b| self.compare(key(a.1), key(b.1)));
            }
        }
    }
}
