//! What can go wrong while making a corpus or running a job.

use std::io;
use std::path::{Path, PathBuf};

use spillbench_engine::limits::LINE_BYTES;

/// A result whose error is this crate's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// What can go wrong while making a corpus or running a job.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A corpus was asked for that the generator cannot make.
    #[error("a corpus's {name} must be {range}")]
    OutOfRange {
        /// The field of [`Corpus`](crate::Corpus) at fault.
        name: &'static str,
        /// The values that it may take.
        range: &'static str,
    },
    /// A file could not be read.
    #[error("cannot read {path}")]
    Read {
        /// The file.
        path: PathBuf,
        /// The system's or the decompressor's reason.
        source: io::Error,
    },
    /// The input has a line that the engine would refuse.
    #[error("{path}:{line}: the line is longer than the limit of {} MiB", LINE_BYTES >> 20)]
    LongLine {
        /// The file.
        path: PathBuf,
        /// The line's number in it, from 1.
        line: u64,
    },
    /// A file could not be written.
    #[error("cannot write {path}")]
    Write {
        /// The file or its folder.
        path: PathBuf,
        /// The system's reason.
        source: io::Error,
    },
    /// A job failed.
    #[error("{}", .0.root_cause())]
    Job(spillbench_engine::Error),
}

// By hand, since `#[from]` would make it the source too, and have it printed twice.
impl From<spillbench_engine::Error> for Error {
    fn from(error: spillbench_engine::Error) -> Self {
        Self::Job(error)
    }
}

impl Error {
    pub(crate) fn reading(path: &Path) -> impl Fn(io::Error) -> Self {
        move |source| Self::Read { path: path.into(), source }
    }

    pub(crate) fn writing(path: &Path) -> impl Fn(io::Error) -> Self {
        move |source| Self::Write { path: path.into(), source }
    }
}
