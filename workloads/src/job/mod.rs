//! The benchmarked jobs, written on the engine's public API as any user would write them.

mod word_sink;

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use spillbench_engine::{Context, split_spaces};

use crate::check::{SortedRun, value_weight};
use crate::{Answer, Result};
use word_sink::WordSink;

/// What a job reads, how it is partitioned, and what becomes of its output.
#[derive(Clone, Debug)]
pub struct JobOptions {
    /// Files, folders or globs.
    pub paths: Vec<PathBuf>,
    /// The least number of input splits.
    pub map_partitions: usize,
    /// The partitions of the shuffle.
    pub reducers: usize,
    /// The [`Reference::sample_limit`](crate::Reference::sample_limit) that the answer will be checked with.
    pub sample_limit: u64,
    /// A folder in which each reducer writes its words, each with a tab and its count. The files' names sort in
    /// partition order. A sort writes none.
    pub counts_folder: Option<PathBuf>,
}

/// A program with one shuffle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Job {
    /// Counts each word with `reduce_by_key`, which combines on the map side.
    Wordcount,
    /// Lists the offsets of the lines that hold each word with `group_by_key`, which shuffles every record.
    Group,
    /// Orders the lines with `sort_by_key`: range partitions, and a merge by key.
    Sort,
}

impl Job {
    /// Every job.
    pub const ALL: [Self; 3] = [Self::Wordcount, Self::Group, Self::Sort];

    /// The name on the command line and in records.
    pub fn name(self) -> &'static str {
        match self {
            Self::Wordcount => "wordcount",
            Self::Group => "group",
            Self::Sort => "sort",
        }
    }

    /// Whether the job's output is one group per word, rather than lines.
    pub fn groups_words(self) -> bool {
        self != Self::Sort
    }

    /// Runs the job, and consumes every record of its output.
    pub fn run(self, context: &Context, options: &JobOptions) -> Result<Answer> {
        match self {
            Self::Wordcount => wordcount(context, options),
            Self::Group => group(context, options),
            Self::Sort => sort(context, options),
        }
    }
}

impl fmt::Display for Job {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name().fmt(formatter)
    }
}

fn wordcount(context: &Context, options: &JobOptions) -> Result<Answer> {
    let counts = context
        .text_files(&options.paths, options.map_partitions)
        .flat_map(|line, out| split_spaces(line, out))
        .map_to_pair(|word| (word, 1u64))
        .reduce_by_key_with(options.reducers, |a, b| a + b);
    let answers = counts.run_job(|task, counts| {
        let mut sink = WordSink::new(task, options);
        counts.for_each(|word, &count| sink.push(word, count, count));
        sink.finish()
    })?;
    Ok(answers.into_iter().sum())
}

fn group(context: &Context, options: &JobOptions) -> Result<Answer> {
    let index = context
        .text_files_with_offsets(&options.paths, options.map_partitions)
        .flat_map_to_pair(|offset, line, out| split_spaces(line, |word| out(word, offset)))
        .group_by_key_with(options.reducers);
    let answers = index.run_job(|task, groups| {
        let mut sink = WordSink::new(task, options);
        groups.for_each(|word, offsets| {
            let mut weight = 0u64;
            offsets.for_each(|&offset| weight = weight.wrapping_add(value_weight(offset)));
            sink.push(word, offsets.len(), weight);
        });
        sink.finish()
    })?;
    Ok(answers.into_iter().sum())
}

fn sort(context: &Context, options: &JobOptions) -> Result<Answer> {
    let sorted = context
        .text_files(&options.paths, options.map_partitions)
        .map_to_pair(|line| (line, ()))
        .sort_by_key_with(options.reducers);
    let runs = sorted.run_job(|_, lines| {
        let mut run = SortedRun::default();
        lines.for_each(|line, ()| run.push(line));
        run
    })?;
    Ok(SortedRun::concatenate(runs))
}
