//! `run_job`, on which every action is built.

use std::{ops::ControlFlow, panic::Location, sync::Arc};

use super::{Lineage, Node, PairRdd, Rdd};
use crate::{Result, TaskContext, scheduler};

/// One partition of a [`PairRdd`], not yet computed.
///
/// If computing it fails, the records just stop, and the task fails when its closure returns.
#[doc = example!("let pairs = context.parallelize_pairs([('a', 1), ('b', 2), ('c', 3)], 1);
let sums = pairs.run_job(|_, records| {
    let mut sum = 0;
    records.for_each(|_, n| sum += n);
    sum
})?;
assert_eq!(sums, [6]);")]
pub struct PairRecords<K: ?Sized, V: ?Sized> {
    node: Arc<Node<K, V>>,
    task: TaskContext,
    partition: usize,
}

impl<K: ?Sized + 'static, V: ?Sized + 'static> PairRecords<K, V> {
    pub(super) fn new(node: &Arc<Node<K, V>>, task: &TaskContext, partition: usize) -> Self {
        task.set_skimming(false);
        PairRecords { node: node.clone(), task: task.clone(), partition }
    }

    /// Which partition of the RDD this is. After `union` or `coalesce`, that is not the task's.
    pub fn partition(&self) -> usize {
        self.partition
    }

    /// Computes the partition, and lends each record to `visit`.
    pub fn for_each(self, mut visit: impl FnMut(&K, &V)) {
        self.for_each_until(|key, value| {
            visit(key, value);
            ControlFlow::Continue(())
        });
    }

    /// As `for_each`, but stops computing when `visit` breaks.
    pub fn for_each_until(self, mut visit: impl FnMut(&K, &V) -> ControlFlow<()>) {
        let (task, mut enough) = (&self.task, None);
        task.guard(|| {
            self.node.iterate(task, self.partition, &mut |key, value| {
                if !task.has_ended() && visit(key, value).is_break() {
                    enough = Some(task.have_enough());
                }
            })
        });
    }

    /// Computes the partition, and counts its records.
    pub fn count(self) -> u64 {
        let mut count = 0;
        self.for_each(|_, _| count += 1);
        count
    }
}

/// One partition of an [`Rdd`], not yet computed.
///
/// If computing it fails, the records just stop, and the task fails when its closure returns.
#[doc = example!("use std::ops::ControlFlow;

let firsts = context.parallelize(0..100, 2).run_job(|_, records| {
    let (partition, mut first) = (records.partition(), None);
    records.for_each_until(|&n| {
        first = Some(n);
        ControlFlow::Break(())
    });
    (partition, first)
})?;
assert_eq!(firsts, [(0, Some(0)), (1, Some(50))]);")]
pub struct Records<T: ?Sized>(pub(super) PairRecords<T, ()>);

impl<T: ?Sized + 'static> Records<T> {
    /// Which partition of the RDD this is. After `union` or `coalesce`, that is not the task's.
    pub fn partition(&self) -> usize {
        self.0.partition()
    }

    /// Computes the partition, and lends each record to `visit`.
    pub fn for_each(self, mut visit: impl FnMut(&T)) {
        self.0.for_each(|record, ()| visit(record));
    }

    /// As `for_each`, but stops computing when `visit` breaks.
    pub fn for_each_until(self, mut visit: impl FnMut(&T) -> ControlFlow<()>) {
        self.0.for_each_until(|record, ()| visit(record));
    }

    /// Computes the partition, and counts its records.
    pub fn count(self) -> u64 {
        self.0.count()
    }
}

/// A job being set up, whose tasks get a partition as `R`: [`Records`] or [`PairRecords`].
#[doc = example!("let numbers = context.parallelize(0..10, 5);
assert_eq!(numbers.job().partitions([4, 0]).run(|task, _| task.partition())?, [4, 0]);

let caller = std::thread::current().id();
let local = numbers.job().partitions([0]).allow_local().run(|_, _| std::thread::current().id())?;
assert_eq!(local, [caller]);

let mut total = 0;
numbers.job().named(\"census\").run_with_handler(|_, records| records.count(), |_partition, count| total += count)?;
assert_eq!(total, 10);")]
#[must_use = "a job does nothing until it is run"]
pub struct JobBuilder<R> {
    rdd: Arc<dyn Lineage>,
    records: Box<dyn Fn(&TaskContext) -> R + Send + Sync>,
    name: String,
    site: &'static Location<'static>,
    partitions: Vec<usize>,
    allow_local: bool,
}

impl<R> JobBuilder<R> {
    #[track_caller]
    fn new<K: ?Sized + 'static, V: ?Sized + 'static>(node: &Arc<Node<K, V>>, wrap: fn(PairRecords<K, V>) -> R) -> Self
    where
        R: 'static,
    {
        let (rdd, node) = (node.clone(), node.clone());
        JobBuilder {
            partitions: (0..rdd.partitions()).collect(),
            rdd,
            records: Box::new(move |task| wrap(PairRecords::new(&node, task, task.partition()))),
            name: "run_job".to_owned(),
            site: Location::caller(),
            allow_local: false,
        }
    }

    /// Runs only these partitions, and gives their results in this order.
    pub fn partitions(self, partitions: impl IntoIterator<Item = usize>) -> Self {
        JobBuilder { partitions: partitions.into_iter().collect(), ..self }
    }

    /// Lets a job of one partition that reads no shuffle, and has at most 32 operators, run on the calling
    /// thread.
    pub fn allow_local(self) -> Self {
        JobBuilder { allow_local: true, ..self }
    }

    /// What events, logs and errors call the job, before its call site.
    pub fn named(self, name: &str) -> Self {
        JobBuilder { name: name.to_owned(), ..self }
    }

    /// Runs `run_task` on each partition, and returns the results in order. A task that fails is
    /// run again from its start.
    pub fn run<T: Send>(self, run_task: impl Fn(&TaskContext, R) -> T + Sync) -> Result<Vec<T>> {
        let mut results: Vec<_> = self.partitions.iter().map(|_| None).collect();
        self.submit(run_task, &mut |at, result| results[at] = Some(result))?;
        Ok(results.into_iter().flatten().collect())
    }

    /// As `run`, but hands each partition's result to `handler` as soon as it is there, once and on
    /// the calling thread.
    pub fn run_with_handler<T: Send>(
        self,
        run_task: impl Fn(&TaskContext, R) -> T + Sync,
        mut handler: impl FnMut(usize, T),
    ) -> Result<()> {
        self.submit(run_task, &mut |at, result| handler(self.partitions[at], result))
    }

    fn submit<T: Send>(
        &self,
        run_task: impl Fn(&TaskContext, R) -> T + Sync,
        on_result: &mut dyn FnMut(usize, T),
    ) -> Result<()> {
        let run_task = |task: &TaskContext| Ok(run_task(task, (self.records)(task)));
        let name = format!("{} at {}", self.name, self.site);
        scheduler::run_job(&self.rdd, name, &self.partitions, self.allow_local, &mut |job| {
            job.compute(&*self.rdd, &self.partitions, &run_task, on_result)
        })
    }
}

impl<T: ?Sized + 'static> Rdd<T> {
    /// Runs `run_task` on every partition, and returns the results in partition order. See
    /// [`Records`] for an example.
    #[track_caller]
    pub fn run_job<R: Send>(&self, run_task: impl Fn(&TaskContext, Records<T>) -> R + Sync) -> Result<Vec<R>> {
        self.job().run(run_task)
    }

    /// A job with more options than `run_job` has. See [`JobBuilder`] for an example.
    #[track_caller]
    pub fn job(&self) -> JobBuilder<Records<T>> {
        JobBuilder::new(&self.0, Records)
    }
}

impl<K: ?Sized + 'static, V: ?Sized + 'static> PairRdd<K, V> {
    /// Runs `run_task` on every partition, and returns the results in partition order. See
    /// [`PairRecords`] for an example.
    #[track_caller]
    pub fn run_job<R: Send>(&self, run_task: impl Fn(&TaskContext, PairRecords<K, V>) -> R + Sync) -> Result<Vec<R>> {
        self.job().run(run_task)
    }

    /// A job with more options than `run_job` has. See [`JobBuilder`] for an example.
    #[track_caller]
    pub fn job(&self) -> JobBuilder<PairRecords<K, V>> {
        JobBuilder::new(&self.0, |records| records)
    }
}

/// The actions that both kinds of RDD are built on.
impl<K: ?Sized + 'static, V: ?Sized + 'static> Node<K, V> {
    #[track_caller]
    pub(super) fn job(self: &Arc<Self>, name: &str) -> JobBuilder<PairRecords<K, V>> {
        JobBuilder::new(self, |records| records).named(name)
    }

    #[track_caller]
    pub(super) fn collect<T: Send>(self: &Arc<Self>, name: &str, own: impl Fn(&K, &V) -> T + Sync) -> Result<Vec<T>> {
        let partitions = self.job(name).run(|_, records| {
            let mut collected = Vec::new();
            records.for_each(|key, value| collected.push(own(key, value)));
            collected
        })?;
        let mut all = Vec::with_capacity(partitions.iter().map(Vec::len).sum());
        partitions.into_iter().for_each(|partition| all.extend(partition));
        Ok(all)
    }

    /// As in Spark, it tries one partition and then four times as many, until it has enough.
    #[track_caller]
    pub(super) fn take<T: Send>(
        self: &Arc<Self>,
        name: &str,
        count: usize,
        own: impl Fn(&K, &V) -> T + Sync,
    ) -> Result<Vec<T>> {
        let (mut taken, mut next) = (Vec::new(), 0);
        loop {
            let wanted = count - taken.len();
            let end = if wanted == 0 { next } else { (4 * next).max(1).min(self.partitions()) };
            let found = self.job(name).partitions(next..end).run(|_, records| {
                let mut found = Vec::new();
                records.for_each_until(|key, value| {
                    found.push(own(key, value));
                    if found.len() < wanted { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
                });
                found
            })?;
            taken.extend(found.into_iter().flatten().take(wanted));
            next = end;
            if taken.len() == count || next == self.partitions() {
                return Ok(taken);
            }
        }
    }
}
