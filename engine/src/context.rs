//! The entry point: settings, memory, scratch space and the running jobs.

use std::{
    path::Path,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use crate::{
    Config, Event, Listener, Result, TaskMetrics,
    disk::{Disk, Scratch},
    lock,
    memory::Pool,
    progress::ProgressBar,
    scheduler::{Jobs, properties},
};

/// Makes RDDs and runs their jobs. Clones are the same context, and any thread may use one: all
/// jobs share its task slots and memory.
///
/// It keeps its files in a private folder, which is removed by [`stop`](Self::stop) or when the
/// context and all of its RDDs have been dropped.
///
/// ```
/// use spillbench_engine::{Config, Context};
///
/// let context = Context::new(Config::default())?;
/// let numbers = context.parallelize(1..=100, 4);
/// let (sum, evens) = std::thread::scope(|scope| {
///     let sum = scope.spawn(|| numbers.fold(0, |a, b| a + b));
///     let evens = numbers.filter(|n| n % 2 == 0).count();
///     (sum.join().unwrap(), evens)
/// });
/// assert_eq!((sum?, evens?), (5050, 50));
/// # Ok::<(), spillbench_engine::Error>(())
/// ```
#[derive(Clone)]
pub struct Context(Arc<Shared>);

struct Shared {
    id: usize,
    config: Config,
    disk: Disk,
    scratch: Scratch,
    pool: Arc<Pool>,
    jobs: Jobs,
    listeners: Mutex<Arc<[Arc<dyn Listener>]>>,
    metrics: Mutex<TaskMetrics>,
    next_rdd: AtomicUsize,
    next_shuffle: AtomicUsize,
}

impl Context {
    /// Checks the settings and makes the scratch folder. See [`Config`] for an example.
    pub fn new(config: Config) -> Result<Context> {
        Context::on_disk(config, Disk::default())
    }

    pub(crate) fn on_disk(config: Config, disk: Disk) -> Result<Context> {
        static NEXT_ID: AtomicUsize = AtomicUsize::new(0);
        config.validate()?;
        let context = Context(Arc::new(Shared {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            scratch: Scratch::create(&config.scratch.clone().unwrap_or_else(std::env::temp_dir))?,
            pool: Pool::new(&config),
            config,
            disk,
            jobs: Jobs::default(),
            listeners: Mutex::default(),
            metrics: Mutex::default(),
            next_rdd: AtomicUsize::new(0),
            next_shuffle: AtomicUsize::new(0),
        }));
        if context.config().show_progress {
            context.add_listener(ProgressBar::new(std::io::stderr(), Duration::from_millis(500)));
        }
        Ok(context)
    }

    /// The settings. See [`Config`] for an example.
    pub fn config(&self) -> &Config {
        &self.0.config
    }

    /// The private folder of spill, shuffle, cache and checkpoint files. See [`stop`](Self::stop) for an example.
    pub fn scratch_folder(&self) -> &Path {
        self.scratch().path()
    }

    /// The sum over all task attempts that have succeeded so far. See [`TaskMetrics`] for an example.
    pub fn metrics(&self) -> TaskMetrics {
        lock(&self.0.metrics).clone()
    }

    /// Tells `listener` of every later event. One that owns a clone of the context keeps it alive, so
    /// that only [`stop`](Self::stop) removes the scratch folder. See [`Listener`] for an example.
    pub fn add_listener(&self, listener: impl Listener) {
        let mut listeners = lock(&self.0.listeners);
        *listeners = listeners.iter().cloned().chain([Arc::new(listener) as Arc<dyn Listener>]).collect();
    }

    /// Sets, or with `None` removes, a property of the jobs that this thread starts from now on.
    /// Tasks and listeners can read it.
    ///
    /// ```
    /// # let context = spillbench_engine::Context::new(Default::default())?;
    /// context.set_local_property("tenant", Some("north"));
    /// let seen = context.parallelize([0], 1).run_job(|task, _| task.local_property("tenant").map(str::to_owned))?;
    /// assert_eq!(seen, [Some("north".to_owned())]);
    /// # Ok::<(), spillbench_engine::Error>(())
    /// ```
    pub fn set_local_property(&self, key: &str, value: Option<&str>) {
        properties::set(self.id(), key, value);
    }

    /// Makes the running job with this [id](crate::JobInfo::id) fail with
    /// [`Error::Cancelled`](crate::Error::Cancelled), once its tasks have noticed and cleaned up.
    ///
    /// ```
    /// # use spillbench_engine::{Context, Error};
    /// # let context = Context::new(Default::default())?;
    /// let result = context.parallelize(0..10, 2).run_job(|task, _| context.cancel_job(task.job_id()));
    /// assert!(matches!(result, Err(Error::Cancelled(_))));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn cancel_job(&self, id: usize) {
        self.cancel_jobs(|job| job.id == id);
    }

    /// Cancels the running jobs that `chosen` accepts: all of them, say, or those with some property.
    ///
    /// ```
    /// # use spillbench_engine::{Context, Error};
    /// # let context = Context::new(Default::default())?;
    /// context.set_local_property("group", Some("nightly"));
    /// let cancel_group = || context.cancel_jobs(|job| job.properties.get("group").is_some_and(|g| g == "nightly"));
    /// assert!(matches!(context.parallelize(0..10, 2).for_each(|_| cancel_group()), Err(Error::Cancelled(_))));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn cancel_jobs(&self, chosen: impl Fn(&crate::JobInfo) -> bool) {
        self.jobs().cancel(chosen);
    }

    /// Cancels the running jobs and refuses new ones. The scratch folder is removed at once, or
    /// when the last of those jobs has returned.
    ///
    /// ```
    /// # use spillbench_engine::{Context, Error};
    /// # let context = Context::new(Default::default())?;
    /// let numbers = context.parallelize(0..10, 2);
    /// context.stop();
    /// assert!(!context.scratch_folder().exists());
    /// assert!(matches!(numbers.count(), Err(Error::Stopped(_))));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn stop(&self) {
        self.jobs().stop(self.scratch());
    }

    pub(crate) fn id(&self) -> usize {
        self.0.id
    }

    pub(crate) fn disk(&self) -> &Disk {
        &self.0.disk
    }

    pub(crate) fn scratch(&self) -> &Scratch {
        &self.0.scratch
    }

    pub(crate) fn pool(&self) -> &Arc<Pool> {
        &self.0.pool
    }

    pub(crate) fn jobs(&self) -> &Jobs {
        &self.0.jobs
    }

    pub(crate) fn next_rdd_id(&self) -> usize {
        self.0.next_rdd.fetch_add(1, Ordering::Relaxed)
    }

    pub(crate) fn next_shuffle_id(&self) -> usize {
        self.0.next_shuffle.fetch_add(1, Ordering::Relaxed)
    }

    pub(crate) fn post(&self, event: Event<'_>) {
        if let Event::TaskEnd { metrics, error: None, .. } = event {
            *lock(&self.0.metrics) += metrics;
        }
        let listeners = lock(&self.0.listeners).clone();
        listeners.iter().for_each(|listener| listener.on_event(&event));
    }
}

impl std::fmt::Debug for Context {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Context").field("config", self.config()).finish_non_exhaustive()
    }
}
