//! Actions of a pair RDD.

use std::{collections::HashMap, convert::Infallible, hash::Hash};

use super::PairRdd;
use crate::{BoxError, Data, Result};

impl<K: ?Sized + 'static, V: ?Sized + 'static> PairRdd<K, V> {
    /// Calls `visit` with each pair, as [`Rdd::for_each`](crate::Rdd::for_each) does.
    #[doc = example!("context.parallelize_pairs([('a', 1)], 1).for_each(|key, n| println!(\"{key}: {n}\"))?;")]
    #[track_caller]
    pub fn for_each(&self, visit: impl Fn(&K, &V) + Sync) -> Result<()> {
        self.try_for_each(|key, value| {
            visit(key, value);
            Ok::<_, Infallible>(())
        })
    }

    /// As [`for_each`](Self::for_each), but an error fails the task.
    #[doc = example!("let stock = context.parallelize_pairs([('a', 1), ('b', -1)], 1);
let checked = stock.try_for_each(|item, &n| if n < 0 { Err(format!(\"{item} is oversold\")) } else { Ok(()) });
assert!(checked.unwrap_err().to_string().ends_with(\"b is oversold\"));")]
    #[track_caller]
    pub fn try_for_each<E: Into<BoxError>>(&self, visit: impl Fn(&K, &V) -> Result<(), E> + Sync) -> Result<()> {
        self.0.for_each(visit)
    }

    /// Calls `visit` with each pair, as [`Rdd::try_for_each_in_order`](crate::Rdd::try_for_each_in_order)
    /// does. See there for an example.
    #[track_caller]
    pub fn try_for_each_in_order<E: Into<BoxError>>(
        &self,
        visit: impl FnMut(&K, &V) -> Result<(), E> + Send,
    ) -> Result<()> {
        self.0.for_each_in_order(visit)
    }

    /// The number of pairs with each key. The map does not count against the memory budget.
    #[doc = example!("let counts = context.parallelize_pairs([('a', 5), ('b', 6), ('a', 7)], 2).count_by_key()?;
assert_eq!(counts, [('a', 2), ('b', 1)].into());")]
    #[track_caller]
    pub fn count_by_key(&self) -> Result<HashMap<K::Owned, u64>>
    where
        K: Data<Owned: Eq + Hash>,
    {
        let counts = self.map_values(|_| 1u64).reduce_by_key(|a, b| a + b);
        Ok(counts.0.collect("count_by_key", own)?.into_iter().collect())
    }
}

impl<K: ToOwned<Owned: Send> + ?Sized + 'static, V: ToOwned<Owned: Send> + ?Sized + 'static> PairRdd<K, V> {
    /// All pairs, in partition order. They do not count against the memory budget. See [`PairRdd`] for an example.
    #[track_caller]
    pub fn collect(&self) -> Result<Vec<(K::Owned, V::Owned)>> {
        self.0.collect("collect", own)
    }

    /// The first `count` pairs. It computes no more than it has to.
    #[doc = example!("assert_eq!(context.parallelize_pairs([(2, 'b'), (1, 'a')], 2).sort_by_key().take(1)?, [(1, 'a')]);")]
    #[track_caller]
    pub fn take(&self, count: usize) -> Result<Vec<(K::Owned, V::Owned)>> {
        self.0.take("take", count, own)
    }

    /// The first pair, if there is one.
    #[doc = example!("assert_eq!(context.parallelize_pairs([(2, 'b'), (1, 'a')], 2).first()?, Some((2, 'b')));")]
    #[track_caller]
    pub fn first(&self) -> Result<Option<(K::Owned, V::Owned)>> {
        Ok(self.0.take("first", 1, own)?.pop())
    }
}

fn own<K: ToOwned + ?Sized, V: ToOwned + ?Sized>(key: &K, value: &V) -> (K::Owned, V::Owned) {
    (key.to_owned(), value.to_owned())
}
