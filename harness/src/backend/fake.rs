//! A backend for tests, with no process and no clock.

use std::time::Duration;

use anyhow::Result;
use spillbench_reports::{Settings, Trial};
use spillbench_workloads::{Answer, Cache, Job};

use super::{Backend, Measurement, Outcome, Request};
use crate::dataset::{Dataset, Source};
use crate::runner::Runner;
use crate::scratch::Scratch;

/// Ends each trial as its closure says.
struct Fake<F>(F);

impl<F: Fn(&Request) -> Result<Outcome>> Backend for Fake<F> {
    fn name(&self) -> &'static str {
        "fake"
    }

    fn versions(&self) -> Result<Vec<(String, String)>> {
        Ok(Vec::new())
    }

    fn validate(&self, _settings: &Settings) -> Result<()> {
        Ok(())
    }

    fn memory_promise(&self, _settings: &Settings) -> Option<u64> {
        None
    }

    fn execute(&self, request: &Request, _timeout: Duration) -> Result<Outcome> {
        self.0(request)
    }
}

/// The size of the input of [`with_runner`]. It is all spaces, so the right answer is the empty one.
pub const INPUT_BYTES: usize = 1000;

/// The outcome of a job that gives the right answer in `seconds`.
pub fn finished_in(seconds: f64) -> Outcome {
    let figures = Trial { seconds: Some(seconds), peak_rss_bytes: Some(1 << 20), ..Trial::default() };
    Outcome::Finished(Box::new(Measurement { answer: Answer::default(), figures }))
}

/// Calls `test` with a runner whose trials end as `execute` says.
pub fn with_runner<T>(execute: impl Fn(&Request) -> Result<Outcome>, test: impl FnOnce(&Runner<'_>) -> T) -> T {
    let folder = tempfile::tempdir().unwrap();
    let input = folder.path().join("input.txt");
    std::fs::write(&input, " ".repeat(INPUT_BYTES)).unwrap();
    let source = Source::from_paths(&[input]).unwrap();
    let dataset = Dataset::prepare(source, Job::Wordcount, &Cache::new(folder.path())).unwrap();
    let scratch = Scratch::create(folder.path()).unwrap();
    test(&Runner { backend: &Fake(execute), dataset: &dataset, scratch: &scratch, timeout: Duration::MAX })
}
