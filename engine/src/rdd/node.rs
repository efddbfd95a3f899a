//! A node of the lineage graph: how to compute one RDD's partitions, and from what.

use std::{
    borrow::Cow,
    ops::Range,
    panic::Location,
    sync::{Arc, Mutex},
};

use super::storage::Storage;
use crate::{
    Context, Error, Partitioner, Result, TaskContext, limits, lock, scheduler::Job, shuffle::ShuffleDependency,
};

/// Takes records that live only for the call. To fail or to stop early, it tells the task.
pub(crate) type Sink<'a, K, V> = &'a mut dyn FnMut(&K, &V);

type Compute<K, V> = dyn Fn(&TaskContext, usize, Sink<K, V>) -> Result<()> + Send + Sync;

#[derive(Clone)]
pub(crate) enum Dependency {
    /// Computed in the same task.
    Narrow(Arc<dyn Lineage>),
    Shuffle(Arc<ShuffleDependency>),
}

impl Dependency {
    pub fn parent(&self) -> &Arc<dyn Lineage> {
        match self {
            Dependency::Narrow(parent) => parent,
            Dependency::Shuffle(shuffle) => &shuffle.parent,
        }
    }
}

/// A node without its types, as the scheduler sees it.
pub(crate) trait Lineage: Send + Sync {
    fn id(&self) -> usize;
    fn context(&self) -> &Context;
    /// The operator and its call site.
    fn name(&self) -> String;
    /// The name, with the id and how the RDD is stored.
    fn describe(&self) -> String;
    fn partitions(&self) -> usize;
    fn dependencies(&self) -> Vec<Dependency>;
    /// Why no job can run on this RDD.
    fn defect(&self) -> Option<Error>;
    /// Operators since the source or the last checkpoint.
    fn depth(&self) -> usize;
    /// How many sorters are at work at once in a task that computes this RDD.
    fn sorters(&self) -> usize;
    /// The size of the files that the RDD comes from, if it comes from nothing else.
    fn input_bytes(&self) -> Option<u64>;
    fn is_fully_cached(&self) -> bool;
    fn is_checkpoint_due(&self) -> bool;
    fn write_checkpoint(&self, job: &Job) -> Result<()>;
}

/// What an operator says about the RDD that it makes.
pub(crate) struct Plan<K: ?Sized> {
    pub operator: Cow<'static, str>,
    pub partitions: usize,
    pub dependencies: Vec<Dependency>,
    pub partitioner: Option<Partitioner<K>>,
    /// The size of the input behind each partition.
    pub partition_bytes: Option<Arc<[u64]>>,
    /// Whether the operator itself needs a sorter's memory.
    pub has_sorter: bool,
    pub validity: Result<()>,
}

impl<K: ?Sized> Plan<K> {
    pub fn new(operator: impl Into<Cow<'static, str>>, partitions: usize, dependencies: Vec<Dependency>) -> Self {
        let operator = operator.into();
        Plan {
            operator,
            partitions,
            dependencies,
            partitioner: None,
            partition_bytes: None,
            has_sorter: false,
            validity: Ok(()),
        }
    }
}

pub(crate) struct Node<K: ?Sized, V: ?Sized> {
    id: usize,
    context: Context,
    operator: Cow<'static, str>,
    site: &'static Location<'static>,
    partitions: usize,
    pub(super) partitioner: Option<Partitioner<K>>,
    partition_bytes: Option<Arc<[u64]>>,
    input_bytes: Option<u64>,
    defect: Option<Error>,
    /// A checkpoint replaces it.
    recipe: Mutex<Arc<Recipe<K, V>>>,
    pub(super) storage: Mutex<Storage<K, V>>,
}

pub(super) struct Recipe<K: ?Sized, V: ?Sized> {
    pub compute: Box<Compute<K, V>>,
    dependencies: Vec<Dependency>,
    depth: usize,
    sorters: usize,
}

impl<K: ?Sized + 'static, V: ?Sized + 'static> Node<K, V> {
    #[track_caller]
    pub fn new(
        context: &Context,
        plan: Plan<K>,
        compute: impl Fn(&TaskContext, usize, Sink<K, V>) -> Result<()> + Send + Sync + 'static,
    ) -> Arc<Self> {
        let site = Location::caller();
        let Plan { operator, mut partitions, mut dependencies, mut partitioner, partition_bytes, has_sorter, validity } =
            plan;
        let parents = || dependencies.iter().map(Dependency::parent);
        let depth = parents().map(|parent| parent.depth() + 1).max().unwrap_or(0);
        let narrow = dependencies.iter().filter(|dependency| matches!(dependency, Dependency::Narrow(_)));
        let sorters =
            narrow.map(|dependency| dependency.parent().sorters()).max().unwrap_or(0) + usize::from(has_sorter);
        let input_bytes = match &partition_bytes {
            Some(sizes) if dependencies.is_empty() => Some(sizes.iter().sum()),
            _ => parents().map(|parent| parent.input_bytes()).reduce(|a, b| Some(a?.saturating_add(b?))).flatten(),
        };
        let defect = parents().find_map(|parent| parent.defect()).or_else(|| {
            let checked = validity.and_then(|()| check_plan(context, &dependencies, partitions, depth));
            checked.err().map(|error| match error {
                Error::Invalid(problem) => Error::Invalid(format!("{operator} at {site}: {problem}")),
                Error::Limit(problem) => Error::Limit(format!("{operator} at {site}: {problem}")),
                other => other,
            })
        });
        let mut compute: Box<Compute<K, V>> = Box::new(compute);
        if defect.is_some() {
            // Letting go of the parents keeps a lineage past its limit from overflowing the stack when it is dropped.
            (partitions, dependencies, partitioner, compute) = (0, Vec::new(), None, Box::new(nothing));
        }
        Arc::new(Node {
            id: context.next_rdd_id(),
            context: context.clone(),
            operator,
            site,
            partitions,
            partitioner,
            partition_bytes,
            input_bytes,
            defect,
            recipe: Mutex::new(Arc::new(Recipe { compute, dependencies, depth, sorters })),
            storage: Mutex::default(),
        })
    }

    /// The plan of a child with the same partitions.
    pub(super) fn narrow_plan<K2: ?Sized>(self: &Arc<Self>, operator: impl Into<Cow<'static, str>>) -> Plan<K2> {
        let plan = Plan::new(operator, self.partitions, vec![Dependency::Narrow(self.clone())]);
        Plan { partition_bytes: self.partition_bytes.clone(), ..plan }
    }

    /// The plan of a child with the same partitions and keys.
    pub(super) fn keyed_plan(self: &Arc<Self>, operator: &'static str) -> Plan<K> {
        Plan { partitioner: self.partitioner.clone(), ..self.narrow_plan(operator) }
    }

    /// A child that turns each record into any number of others.
    #[track_caller]
    pub(super) fn transform<K2: ?Sized + 'static, V2: ?Sized + 'static>(
        self: &Arc<Self>,
        plan: Plan<K2>,
        step: impl Fn(&TaskContext, &K, &V, Sink<K2, V2>) + Send + Sync + 'static,
    ) -> Arc<Node<K2, V2>> {
        let parent = self.clone();
        Node::new(&self.context, plan, move |task, partition, sink| {
            parent.iterate(task, partition, &mut |key, value| step(task, key, value, sink))
        })
    }

    /// Pushes a partition into `sink`, from the cache if it is there. `Ok` means that all of it went in.
    pub fn iterate(&self, task: &TaskContext, partition: usize, sink: Sink<K, V>) -> Result<()> {
        let (recipe, cache) = (self.recipe(), lock(&self.storage).cache.clone());
        match cache {
            Some(cache) => cache.iterate(&recipe, task, partition, sink)?,
            None => (recipe.compute)(task, partition, sink)?,
        }
        task.check()
    }

    /// For a task that takes several partitions of the last RDD of its stage.
    pub fn iterate_each(&self, task: &TaskContext, mut partitions: Range<usize>, sink: Sink<K, V>) -> Result<()> {
        partitions.try_for_each(|partition| {
            task.set_partition(partition);
            self.iterate(task, partition, sink)
        })
    }

    pub fn partition_bytes(&self) -> Option<&[u64]> {
        self.partition_bytes.as_deref()
    }

    /// Forgets the parents, and from now on reads the partitions with `compute`.
    pub(super) fn cut_lineage(&self, compute: Box<Compute<K, V>>) {
        let recipe = Arc::new(Recipe { compute, dependencies: Vec::new(), depth: 0, sorters: 0 });
        // The old recipe deletes its shuffle files as it goes, so that happens outside the lock.
        let old = std::mem::replace(&mut *lock(&self.recipe), recipe);
        drop(old);
    }

    fn recipe(&self) -> Arc<Recipe<K, V>> {
        lock(&self.recipe).clone()
    }
}

fn nothing<K: ?Sized, V: ?Sized>(_: &TaskContext, _: usize, _: Sink<K, V>) -> Result<()> {
    Ok(())
}

fn check_plan(context: &Context, dependencies: &[Dependency], partitions: usize, depth: usize) -> Result<()> {
    if dependencies.iter().any(|dependency| dependency.parent().context().id() != context.id()) {
        return Err(Error::Invalid("the RDDs belong to different contexts".to_owned()));
    }
    if depth > limits::LINEAGE_DEPTH {
        let limit = limits::LINEAGE_DEPTH;
        return Err(Error::Limit(format!(
            "the lineage is past the limit of {limit} operators; checkpoint it on the way"
        )));
    }
    limits::check_count("partitions", partitions.max(1), limits::PARTITIONS)
}

impl<K: ?Sized + 'static, V: ?Sized + 'static> Lineage for Node<K, V> {
    fn id(&self) -> usize {
        self.id
    }

    fn context(&self) -> &Context {
        &self.context
    }

    fn name(&self) -> String {
        format!("{} at {}", self.operator, self.site)
    }

    fn describe(&self) -> String {
        format!("[{}] {}{}", self.id, self.name(), lock(&self.storage).describe())
    }

    fn partitions(&self) -> usize {
        self.partitions
    }

    fn dependencies(&self) -> Vec<Dependency> {
        self.recipe().dependencies.clone()
    }

    fn defect(&self) -> Option<Error> {
        self.defect.clone()
    }

    fn depth(&self) -> usize {
        self.recipe().depth
    }

    fn sorters(&self) -> usize {
        self.recipe().sorters
    }

    fn input_bytes(&self) -> Option<u64> {
        self.input_bytes
    }

    fn is_fully_cached(&self) -> bool {
        lock(&self.storage).cache.as_ref().is_some_and(|cache| cache.is_full())
    }

    fn is_checkpoint_due(&self) -> bool {
        lock(&self.storage).due_checkpoint().is_some()
    }

    fn write_checkpoint(&self, job: &Job) -> Result<()> {
        let write = lock(&self.storage).due_checkpoint();
        write.map_or(Ok(()), |write| write(self, job))
    }
}
