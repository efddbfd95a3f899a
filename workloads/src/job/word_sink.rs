//! Takes the words that one reducer gives out: into its share of the answer, and into a file if one is wanted.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use spillbench_engine::TaskContext;

use super::JobOptions;
use crate::Answer;

/// A file that cannot be written fails the task.
pub(super) struct WordSink<'a> {
    task: &'a TaskContext,
    sample_limit: u64,
    answer: Answer,
    counts: Option<(PathBuf, BufWriter<File>)>,
}

impl<'a> WordSink<'a> {
    pub(super) fn new(task: &'a TaskContext, options: &JobOptions) -> Self {
        let counts = options.counts_folder.as_ref().and_then(|folder| {
            let path = folder.join(format!("part-{:07}", task.partition()));
            let file = File::create(&path).map_err(|error| fail(task, &path, &error)).ok()?;
            Some((path, BufWriter::new(file)))
        });
        Self { task, sample_limit: options.sample_limit, answer: Answer::default(), counts }
    }

    #[inline]
    pub(super) fn push(&mut self, word: &str, count: u64, weight: u64) {
        self.answer.add_group(word, count, weight, self.sample_limit);
        self.write(|file| writeln!(file, "{word}\t{count}"));
    }

    pub(super) fn finish(mut self) -> Answer {
        self.write(Write::flush);
        self.answer
    }

    #[inline]
    fn write(&mut self, write: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>) {
        if let Some((path, file)) = &mut self.counts
            && let Err(error) = write(file)
        {
            fail(self.task, path, &error);
        }
    }
}

#[cold]
fn fail(task: &TaskContext, path: &Path, error: &io::Error) {
    task.fail(format!("cannot write {}: {error}", path.display()));
}
