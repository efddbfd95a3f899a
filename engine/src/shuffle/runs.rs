//! Keeps any number of runs within what one merge can read.
//!
//! The runs are a sorter's spills, or a reducer's parts of the map outputs. New runs are on level 0.
//! When a level needs more read buffers than the budget allows, it is merged into one run of the
//! next level, so each record is rewritten a logarithmic number of times. A level's runs share one
//! file, which goes with the last of them.

use std::sync::Arc;

use super::{
    Order,
    block::{BlockSink, RecordWriter},
    cursor::{Cursor, Run},
    merge::{Cursors, KeyMerge},
};
use crate::{Phase, Result, TaskContext, disk::ScratchFile, memory::PageVec};

pub(super) struct Runs {
    task: TaskContext,
    /// The order of the keys in each run, or `None` if only the segments are in order.
    order: Option<Order>,
    buffer_memory: usize,
    levels: Vec<Level>,
}

#[derive(Default)]
struct Level {
    runs: Vec<Run>,
    least_memory: usize,
    file: Option<(Arc<ScratchFile>, u64)>,
}

impl Runs {
    pub fn new(task: &TaskContext, order: Option<Order>, buffer_memory: usize) -> Self {
        Runs { task: task.clone(), order, buffer_memory, levels: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.levels.is_empty()
    }

    /// Adds a run that is already on disk.
    pub fn add(&mut self, run: Run) {
        self.add_at(0, run);
    }

    /// Adds a run that `write` makes. Returns its size.
    pub fn write(&mut self, write: impl FnOnce(&mut dyn BlockSink) -> Result<()>) -> Result<u64> {
        self.write_at(0, write)
    }

    /// Whether `make_room` has to merge.
    pub fn is_crowded(&self) -> bool {
        self.is_crowded_at(0)
    }

    pub fn make_room(&mut self) -> Result<()> {
        let mut level = 0;
        while self.is_crowded_at(level) {
            self.merge_level(level)?;
            level += 1;
        }
        Ok(())
    }

    /// Opens all runs, then `in_memory` as the newest, and leaves none behind.
    pub fn open(&mut self, in_memory: Option<PageVec<u8>>) -> Result<Cursors> {
        let mut level = 0;
        // A merge has to take two runs, however large their records are.
        while self.levels.iter().map(|level| level.runs.len()).sum::<usize>() > 2
            && self.levels.iter().map(|level| level.least_memory).sum::<usize>() > self.buffer_memory
        {
            self.merge_level(level)?;
            level += 1;
        }
        let runs = std::mem::take(&mut self.levels).into_iter().rev().flat_map(|level| level.runs).collect();
        Ok(self.cursors(runs, in_memory))
    }

    fn is_crowded_at(&self, level: usize) -> bool {
        // The test allows for one more run like the last, so that a merge stays inside the budget.
        self.levels.get(level).is_some_and(|level| match level.runs.as_slice() {
            [_, .., last] => level.least_memory + last.least_memory(&self.task) > self.buffer_memory,
            _ => false,
        })
    }

    fn cursors(&self, runs: Vec<Run>, in_memory: Option<PageVec<u8>>) -> Cursors {
        let least: usize = runs.iter().map(|run| run.least_memory(&self.task)).sum();
        let spare = self.buffer_memory.saturating_sub(least) / runs.len().max(1);
        let is_compressed = self.task.config().compression != crate::Compression::None;
        let open = |run: Run| {
            // Part of a compressed run's least memory is for the expanded block.
            let memory = spare + if is_compressed { 0 } else { run.least_memory(&self.task) };
            Cursor::new(&self.task, run, memory)
        };
        let in_memory = in_memory.map(|bytes| Cursor::in_memory(&self.task, bytes));
        Cursors::new(&self.task, runs.into_iter().map(open).chain(in_memory).collect())
    }

    fn merge_level(&mut self, level: usize) -> Result<()> {
        let mut runs = std::mem::take(&mut self.levels[level]).runs;
        if runs.len() < 2 {
            runs.pop().into_iter().for_each(|run| self.add_at(level + 1, run));
            return Ok(());
        }
        let (task, order) = (self.task.clone(), self.order.clone());
        let _phase = task.enter(Phase::Merge);
        task.count(|metrics| metrics.merge_passes += 1);
        let cursors = self.cursors(runs, None);
        self.write_at(level + 1, |sink| match order {
            Some(order) => RecordWriter::sealed(&task, sink, |out| KeyMerge::new(cursors, &order)?.copy_to(out)),
            None => cursors.concatenate(&task, sink),
        })?;
        Ok(())
    }

    fn level(&mut self, level: usize) -> &mut Level {
        if self.levels.len() <= level {
            self.levels.resize_with(level + 1, Level::default);
        }
        &mut self.levels[level]
    }

    fn add_at(&mut self, level: usize, run: Run) {
        let least_memory = run.least_memory(&self.task);
        let level = self.level(level);
        level.least_memory += least_memory;
        level.runs.push(run);
    }

    fn write_at(&mut self, level: usize, write: impl FnOnce(&mut dyn BlockSink) -> Result<()>) -> Result<u64> {
        let task = self.task.clone();
        let (file, end) =
            self.level(level).file.get_or_insert_with(|| (Arc::new(task.scratch().unique_file("spill")), 0));
        let (run, calls) = Run::write(&task, file, *end, task.config().file_buffer, write)?;
        task.count(|metrics| metrics.write_calls += calls);
        *end = run.bytes.end;
        let len = run.len();
        self.add_at(level, run);
        Ok(len)
    }
}
