//! Actions of a plain RDD.

use std::{borrow::Borrow, cmp::Reverse, collections::BinaryHeap, convert::Infallible};

use super::Rdd;
use crate::{BoxError, Result};

impl<T: ?Sized + 'static> Rdd<T> {
    /// Calls `visit` with each record, from several threads at once. No record is visited twice: a
    /// task that is run again goes on after the last record that `visit` returned from.
    #[doc = example!("use std::sync::atomic::{AtomicU32, Ordering};

let sum = AtomicU32::new(0);
context.parallelize(1..=4, 2).for_each(|&n| _ = sum.fetch_add(n, Ordering::Relaxed))?;
assert_eq!(sum.into_inner(), 10);")]
    #[track_caller]
    pub fn for_each(&self, visit: impl Fn(&T) + Sync) -> Result<()> {
        self.try_for_each(|record| {
            visit(record);
            Ok::<_, Infallible>(())
        })
    }

    /// As [`for_each`](Self::for_each), but an error fails the task.
    #[doc = example!("use std::io::Write;

context.parallelize(1..=4, 2).try_for_each(|n| writeln!(std::io::stdout(), \"{n}\"))?;")]
    #[track_caller]
    pub fn try_for_each<E: Into<BoxError>>(&self, visit: impl Fn(&T) -> Result<(), E> + Sync) -> Result<()> {
        self.0.for_each(|record, ()| visit(record))
    }

    /// As [`try_for_each`](Self::try_for_each), but one record at a time and in the order of
    /// [`collect`](Self::collect), without holding them. The last stage runs on one thread.
    #[doc = example!("use std::fmt::Write;

let mut text = String::new();
context.parallelize([3, 1, 2], 2).sort().try_for_each_in_order(|n| write!(text, \"{n};\"))?;
assert_eq!(text, \"1;2;3;\");")]
    #[track_caller]
    pub fn try_for_each_in_order<E: Into<BoxError>>(
        &self,
        mut visit: impl FnMut(&T) -> Result<(), E> + Send,
    ) -> Result<()> {
        self.0.for_each_in_order(|record, ()| visit(record))
    }
}

impl<T: ToOwned<Owned: Send> + ?Sized + 'static> Rdd<T> {
    /// All records, in partition order. They do not count against the memory budget.
    #[doc = example!("assert_eq!(context.parallelize(1..4, 2).collect()?, [1, 2, 3]);")]
    #[track_caller]
    pub fn collect(&self) -> Result<Vec<T::Owned>> {
        self.0.collect("collect", |record, ()| record.to_owned())
    }

    /// The first `count` records. It computes no more than it has to.
    #[doc = example!("assert_eq!(context.parallelize(0..1000, 10).take(2)?, [0, 1]);
assert_eq!(context.metrics().input_records, 2);")]
    #[track_caller]
    pub fn take(&self, count: usize) -> Result<Vec<T::Owned>> {
        self.0.take("take", count, |record, ()| record.to_owned())
    }

    /// The first record, if there is one.
    #[doc = example!("assert_eq!(context.parallelize(5..9, 2).first()?, Some(5));")]
    #[track_caller]
    pub fn first(&self) -> Result<Option<T::Owned>> {
        Ok(self.0.take("first", 1, |record, ()| record.to_owned())?.pop())
    }

    /// Combines the records, if there are any, in their order. `reduce` must be associative.
    #[doc = example!("assert_eq!(context.parallelize([3, 9, 4], 2).reduce(|a, b| *a.max(b))?, Some(9));")]
    #[track_caller]
    pub fn reduce(&self, reduce: impl Fn(&T, &T) -> T::Owned + Sync) -> Result<Option<T::Owned>> {
        let partials = self.job().named("reduce").run(|_, records| {
            let mut partial: Option<T::Owned> = None;
            records.for_each(|next| {
                partial =
                    Some(partial.as_ref().map_or_else(|| next.to_owned(), |so_far| reduce(so_far.borrow(), next)));
            });
            partial
        })?;
        Ok(partials.into_iter().flatten().reduce(|a, b| reduce(a.borrow(), b.borrow())))
    }

    /// As [`reduce`](Self::reduce), starting from `zero`. As in Spark, each partition starts from it
    /// too, so it must change nothing.
    #[doc = example!("assert_eq!(context.parallelize(1..=4, 3).fold(1, |a, b| a * b)?, 24);")]
    #[track_caller]
    pub fn fold(&self, zero: T::Owned, fold: impl Fn(&T, &T) -> T::Owned + Sync) -> Result<T::Owned>
    where
        T::Owned: Sync,
    {
        let partials = self.job().named("fold").run(|_, records| {
            let mut partial = zero.borrow().to_owned();
            records.for_each(|next| partial = fold(partial.borrow(), next));
            partial
        })?;
        Ok(partials.into_iter().fold(zero, |a, b| fold(a.borrow(), b.borrow())))
    }

    /// The `count` largest records, the largest first.
    #[doc = example!("assert_eq!(context.parallelize([3, 9, 4, 1], 2).top(2)?, [9, 4]);")]
    #[track_caller]
    pub fn top(&self, count: usize) -> Result<Vec<T::Owned>>
    where
        T: Ord,
        T::Owned: Ord,
    {
        let offer = |largest: &mut BinaryHeap<Reverse<T::Owned>>, record: &T| {
            if largest.len() < count {
                largest.push(Reverse(record.to_owned()));
            } else if largest.peek().is_some_and(|least| record > least.0.borrow())
                && let Some(mut least) = largest.peek_mut()
            {
                record.clone_into(&mut least.0);
            }
        };
        let mut overall = BinaryHeap::new();
        self.job().named("top").run_with_handler(
            |_, records| {
                let mut largest = BinaryHeap::new();
                records.for_each(|record| offer(&mut largest, record));
                largest
            },
            |_, largest| largest.iter().for_each(|record| offer(&mut overall, record.0.borrow())),
        )?;
        Ok(overall.into_sorted_vec().into_iter().map(|record| record.0).collect())
    }
}
