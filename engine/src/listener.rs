//! Events about jobs, stages, tasks and spills.

use std::{collections::BTreeMap, time::Duration};

use crate::{Error, Side, SpillCause, TaskMetrics};

/// Hears of everything that a context runs. Any `Fn(&Event)` is a listener.
///
/// It is called on the thread where the event happens, so it should be quick, and must not run a job.
///
/// ```
/// use spillbench_engine::{Context, Event};
///
/// let context = Context::new(Default::default())?;
/// let (sender, stages) = std::sync::mpsc::channel();
/// context.add_listener(move |event: &Event| {
///     if let Event::StageEnd { stage, .. } = event {
///         sender.send(stage.tasks).unwrap();
///     }
/// });
/// context.parallelize(0..100, 3).repartition(5).count()?;
/// assert_eq!(stages.try_iter().collect::<Vec<_>>(), [3, 5]);
/// # Ok::<(), spillbench_engine::Error>(())
/// ```
pub trait Listener: Send + Sync + 'static {
    /// Takes one event.
    fn on_event(&self, event: &Event<'_>);
}

impl<F: Fn(&Event<'_>) + Send + Sync + 'static> Listener for F {
    fn on_event(&self, event: &Event<'_>) {
        self(event);
    }
}

/// Something that happened. Every start is followed by its end. See [`Listener`] for an example.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// An action was called.
    JobStart(&'a JobInfo),
    /// An action is about to return.
    JobEnd {
        /// The job.
        job: &'a JobInfo,
        /// What it returns, if it failed.
        error: Option<&'a Error>,
    },
    /// A stage's tasks are ready to run.
    StageStart(&'a StageInfo),
    /// None of a stage's tasks runs any more.
    StageEnd {
        /// The stage.
        stage: &'a StageInfo,
        /// Why it did not finish. After [`Error::FetchFailed`] the job goes on with new stages.
        error: Option<&'a Error>,
    },
    /// A task attempt got a slot.
    TaskStart(&'a TaskInfo),
    /// A task attempt ended.
    TaskEnd {
        /// The attempt.
        task: &'a TaskInfo,
        /// How long it ran.
        duration: Duration,
        /// What it counted.
        metrics: &'a TaskMetrics,
        /// Why it failed, if it did.
        error: Option<&'a Error>,
    },
    /// A collection was written to disk.
    Spill {
        /// The attempt that spilled.
        task: &'a TaskInfo,
        /// The spill.
        spill: &'a SpillInfo,
    },
}

/// A job, as an [`Event`] describes it. See [`Listener`] for an example.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct JobInfo {
    /// Counts from 0 in each context. [`Context::cancel_job`](crate::Context::cancel_job) takes it.
    pub id: usize,
    /// The action and its call site, such as `count at src/main.rs:12:5`.
    pub name: String,
    /// The calling thread's [local properties](crate::Context::set_local_property).
    pub properties: BTreeMap<String, String>,
}

/// A stage, as an [`Event`] describes it. See [`Listener`] for an example.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StageInfo {
    /// Counts from 0 in each context.
    pub id: usize,
    /// Its job's id.
    pub job: usize,
    /// The last operator and its call site.
    pub name: String,
    /// The shuffle that it writes, if it is a map stage.
    pub shuffle: Option<usize>,
    /// The tasks that it has to run.
    pub tasks: usize,
}

/// A task attempt, as an [`Event`] describes it. See [`Listener`] for an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TaskInfo {
    /// Its job's id.
    pub job: usize,
    /// Its stage's id.
    pub stage: usize,
    /// The partition that it computes, or the first of them.
    pub partition: usize,
    /// 0 the first time.
    pub attempt: u32,
}

/// A spill, as an [`Event`] describes it. See [`Listener`] for an example.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct SpillInfo {
    /// Where in the shuffle it happened.
    pub side: Side,
    /// Why it happened.
    pub cause: SpillCause,
    /// Records read since the spill before.
    pub records: u64,
    /// The collection's size.
    pub memory_bytes: u64,
    /// Bytes written.
    pub disk_bytes: u64,
    /// How long ordering and writing took.
    pub duration: Duration,
}
