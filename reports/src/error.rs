//! What can go wrong in storing a run or writing its report.

use std::io;
use std::path::{Path, PathBuf};

use crate::manifest::FORMAT_VERSION;

/// A failure, with its path and what to do next.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The file system refused.
    #[error("cannot {action} {path}")]
    Io {
        /// What was tried: `read`, `write`.
        action: &'static str,
        /// On which file.
        path: PathBuf,
        /// The system's reason.
        source: io::Error,
    },
    /// The folder has no manifest.
    #[error("{0} holds no run: it has no manifest.json\nhelp: name a folder that `harness sweep --out` wrote")]
    NoRun(PathBuf),
    /// A new run was to start where one is stored.
    #[error("{0} already holds a run\nhelp: add --resume to continue it, or choose another folder with --out")]
    RunExists(PathBuf),
    /// A file that we did not write has a name that we need.
    #[error("{0} exists and would be overwritten\nhelp: move it, or choose another folder with --out")]
    WouldOverwrite(PathBuf),
    /// Another process is writing the run.
    #[error("another process is writing to {0}\nhelp: wait for it to end, or choose another folder with --out")]
    Locked(PathBuf),
    /// A later build wrote the run.
    #[error("{path} has format version {found}; this build reads up to {FORMAT_VERSION}\nhelp: use a newer harness")]
    NewerFormat {
        /// The manifest.
        path: PathBuf,
        /// Its version.
        found: u32,
    },
    /// A stored file does not parse.
    #[error("{path}:{line}:{column}: {reason}\nhelp: the file is damaged and was left as it is; mend that line")]
    Damaged {
        /// The file.
        path: PathBuf,
        /// The line, from 1.
        line: usize,
        /// The byte within the line, from 1.
        column: usize,
        /// What the parser expected.
        reason: String,
    },
}

impl Error {
    pub(crate) fn damaged(path: &Path, line: usize, error: &serde_json::Error) -> Self {
        // The parser saw one line of the file, so the position in its own message would mislead.
        let position = format!(" at line {} column {}", error.line(), error.column());
        let reason = error.to_string().trim_end_matches(&position).to_owned();
        Self::Damaged { path: path.into(), line, column: error.column(), reason }
    }
}

/// Adds the path that `io::Error` lacks.
pub(crate) trait AtPath<T> {
    fn at(self, action: &'static str, path: &Path) -> Result<T, Error>;
}

impl<T> AtPath<T> for io::Result<T> {
    fn at(self, action: &'static str, path: &Path) -> Result<T, Error> {
        self.map_err(|source| Error::Io { action, path: path.into(), source })
    }
}
