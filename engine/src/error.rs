//! What can go wrong in a job.

use std::{
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

/// The result of anything that runs a job or touches a file. See [`Error`] for an example.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Any error of the caller's own, as the `try_` operators and [`Data::decode`](crate::Data::decode) take it.
/// See [`Data`](crate::Data) for an example.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Why a job failed. The message includes the cause; [`Error::root_cause`] gives it as a value.
///
/// ```
/// use spillbench_engine::{Context, Error};
///
/// let error = Context::new(Default::default())?.text_file("no/such/file").count().unwrap_err();
/// assert!(matches!(error, Error::Input { .. }));
/// assert!(error.to_string().contains("no/such/file"));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting or an argument cannot work.
    #[error("{0}")]
    Invalid(String),
    /// The job or its input is past one of the [`limits`](crate::limits).
    #[error("{0}")]
    Limit(String),
    /// An input path names nothing that can be read as text.
    #[error("cannot read {}: {problem}", path.display())]
    Input {
        /// The file, folder or pattern.
        path: PathBuf,
        /// What is wrong with it.
        problem: String,
    },
    /// The operating system refused an operation on a file.
    #[error("cannot {action} {}: {cause}", path.display())]
    Io {
        /// What was tried, such as "write".
        action: &'static str,
        /// The file or folder.
        path: PathBuf,
        /// The system's answer.
        cause: Arc<io::Error>,
    },
    /// A file that the engine wrote has changed since.
    #[error("{} is damaged at byte {offset}: {problem}", path.display())]
    Corrupt {
        /// The spill, data, index, cache or checkpoint file.
        path: PathBuf,
        /// Where the damaged part starts.
        offset: u64,
        /// How the damage showed.
        problem: &'static str,
    },
    /// The folder to save into is already there.
    #[error("{} already exists; remove it or save to another path", .0.display())]
    OutputExists(PathBuf),
    /// A map output could not be read, even after its task was run again.
    #[error("the output of map task {map} in shuffle {shuffle} is lost: {cause}")]
    FetchFailed {
        /// The shuffle's id.
        shuffle: usize,
        /// The map task's index.
        map: usize,
        /// Why it could not be read.
        cause: Box<Error>,
    },
    /// A task failed on its last attempt, and with it the job.
    #[error("{job} failed in stage {stage}, partition {partition}, attempt {attempts}: {cause}")]
    TaskFailed {
        /// The action and its call site.
        job: String,
        /// The stage's id.
        stage: usize,
        /// The partition that the task computed.
        partition: usize,
        /// How many times it ran.
        attempts: u32,
        /// The last attempt's error.
        cause: Box<Error>,
    },
    /// A closure or a [`Data`](crate::Data) implementation panicked.
    #[error("panic: {0}")]
    Panic(String),
    /// A `try_` closure returned this error, or it was given to [`TaskContext::fail`](crate::TaskContext::fail).
    #[error("{0}")]
    User(Arc<dyn std::error::Error + Send + Sync>),
    /// The job, named here with its call site, was cancelled.
    #[error("{0} was cancelled")]
    Cancelled(String),
    /// The job, named here with its call site, was started after [`Context::stop`](crate::Context::stop).
    #[error("cannot run {0}: its context has been stopped")]
    Stopped(String),
    /// Unwinds a task that was told to stop. The scheduler replaces it with the reason.
    #[doc(hidden)]
    #[error("the task was told to stop")]
    Interrupted,
}

impl Error {
    /// The error behind any [`TaskFailed`](Error::TaskFailed) and [`FetchFailed`](Error::FetchFailed).
    ///
    /// ```
    /// # use spillbench_engine::{Context, Error};
    /// # let context = Context::new(Default::default())?;
    /// let words = context.parallelize(["1", "two"], 1);
    /// let error = words.try_map(|word| word.parse::<u32>()).count().unwrap_err();
    /// let Error::User(cause) = error.root_cause() else { panic!("{error}") };
    /// assert!(cause.is::<std::num::ParseIntError>());
    /// # Ok::<(), Error>(())
    /// ```
    pub fn root_cause(&self) -> &Error {
        match self {
            Error::TaskFailed { cause, .. } | Error::FetchFailed { cause, .. } => cause.root_cause(),
            other => other,
        }
    }

    /// For `map_err`: `io::Error` does not say which path it is about.
    pub(crate) fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Error {
        move |cause| Error::Io { action, path: path.to_owned(), cause: Arc::new(cause) }
    }

    pub(crate) fn of_panic(panic: &dyn std::any::Any) -> Error {
        let message = panic.downcast_ref::<&str>().copied().or(panic.downcast_ref::<String>().map(String::as_str));
        Error::Panic(message.unwrap_or("no message").to_owned())
    }

    /// Whether another attempt at the same task could end differently.
    pub(crate) fn is_worth_retrying(&self) -> bool {
        matches!(self, Error::Io { .. } | Error::Corrupt { .. } | Error::Panic(_) | Error::User(_))
    }
}
