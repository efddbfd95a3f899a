//! Writes a report's files.

use std::path::{Path, PathBuf};

use crate::{Error, Run, Settings};

/// Everything that a report puts in its folder.
pub(crate) const REPORT_FILES: [&str; 4] = ["report.html", "report.md", "results.csv", "plots"];

/// The points to measure in the confirm rounds: the defaults, then at most `count` others, fastest first.
///
/// It reads search trials alone, so a resumed run gets the same finalists. Not computed yet: gives the defaults.
pub fn finalists(run: &Run, _count: usize) -> Vec<Settings> {
    vec![run.manifest.defaults.clone()]
}

/// What a run's trials show.
#[derive(Debug)]
pub struct Findings<'a> {
    run: &'a Run,
}

impl<'a> Findings<'a> {
    /// Analyses a run, finished or not.
    pub fn of(run: &'a Run) -> Self {
        Self { run }
    }
}

/// The answer and the top points, for a terminal of 100 columns. Not computed yet: gives the trial count.
pub fn terminal_summary(findings: &Findings<'_>) -> String {
    format!("{} trials\n", findings.run.trials.len())
}

/// Writes the report of one run, or of several side by side, and returns the page's path. Writes nothing yet.
pub fn write_report(_runs: &[Findings<'_>], folder: &Path) -> Result<PathBuf, Error> {
    Ok(folder.join(REPORT_FILES[0]))
}
