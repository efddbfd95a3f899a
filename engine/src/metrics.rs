//! What a task counts about itself.

use std::{ops::AddAssign, time::Duration};

/// The counters and times of one task attempt, or with `+=` of several. With the same input and
/// settings, everything but the times repeats exactly.
///
/// ```
/// # use spillbench_engine::{Config, Context, Side};
/// let context = Context::new(Config { force_spill: Some(9), ..Config::default() })?;
/// context.parallelize(0..100, 1).repartition(2).count()?;
/// let metrics = context.metrics();
/// assert_eq!((metrics.shuffle_records_written, metrics.spills(Side::Map)), (100, 10));
/// # Ok::<(), spillbench_engine::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct TaskMetrics {
    /// Lines read from text files, and elements read from `parallelize`.
    pub input_records: u64,
    /// Bytes of those lines, after decompression.
    pub input_bytes: u64,
    /// Lines that were not UTF-8, and were decoded with U+FFFD in place of the bad bytes.
    pub invalid_utf8_lines: u64,
    /// Records given to the shuffle writer, before it combines them.
    pub shuffle_records_inserted: u64,
    /// Records in the map output.
    pub shuffle_records_written: u64,
    /// Bytes in the map output's data file.
    pub shuffle_write_bytes: u64,
    /// Records read from map outputs.
    pub shuffle_records_read: u64,
    /// Bytes read from map outputs.
    pub shuffle_read_bytes: u64,
    /// Writes of records to a temporary file that were not spills: merges of more runs than fit in
    /// memory at once, and overflow during a merge.
    pub merge_passes: u64,
    /// The sizes of the collections at the moments they spilled.
    pub memory_spilled_bytes: u64,
    /// Bytes that spills wrote.
    pub disk_spilled_bytes: u64,
    /// Write calls of spills and merge passes, each as large as the file buffer but for the last.
    pub write_calls: u64,
    /// The most bytes held at once in collections and merge buffers. `+=` keeps the larger.
    pub peak_tracked_bytes: u64,
    pub(crate) spill_counts: [[u64; SpillCause::ALL.len()]; 2],
    pub(crate) phase_times: [Duration; Phase::ALL.len()],
}

impl TaskMetrics {
    /// The spills on one side of a shuffle.
    pub fn spills(&self, side: Side) -> u64 {
        self.spill_counts[side as usize].iter().sum()
    }

    /// The spills with one cause, on both sides.
    pub fn spills_caused_by(&self, cause: SpillCause) -> u64 {
        self.spill_counts.iter().map(|counts| counts[cause as usize]).sum()
    }

    /// The time spent in one phase. Phases do not overlap, and add up to the task's time.
    pub fn time_in(&self, phase: Phase) -> Duration {
        self.phase_times[phase as usize]
    }
}

impl AddAssign<&TaskMetrics> for TaskMetrics {
    fn add_assign(&mut self, other: &TaskMetrics) {
        self.input_records += other.input_records;
        self.input_bytes += other.input_bytes;
        self.invalid_utf8_lines += other.invalid_utf8_lines;
        self.shuffle_records_inserted += other.shuffle_records_inserted;
        self.shuffle_records_written += other.shuffle_records_written;
        self.shuffle_write_bytes += other.shuffle_write_bytes;
        self.shuffle_records_read += other.shuffle_records_read;
        self.shuffle_read_bytes += other.shuffle_read_bytes;
        self.merge_passes += other.merge_passes;
        self.memory_spilled_bytes += other.memory_spilled_bytes;
        self.disk_spilled_bytes += other.disk_spilled_bytes;
        self.write_calls += other.write_calls;
        self.peak_tracked_bytes = self.peak_tracked_bytes.max(other.peak_tracked_bytes);
        for (count, more) in self.spill_counts.as_flattened_mut().iter_mut().zip(other.spill_counts.as_flattened()) {
            *count += more;
        }
        for (time, more) in self.phase_times.iter_mut().zip(other.phase_times) {
            *time += more;
        }
    }
}

/// The side of a shuffle on which a spill happened. See [`TaskMetrics`] for an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    /// While writing a map output.
    Map,
    /// While combining, grouping or sorting a partition.
    Reduce,
}

/// Which part of the [`SpillRule`](crate::SpillRule) fired.
///
/// ```
/// # use spillbench_engine::SpillCause;
/// assert_eq!(SpillCause::ALL.map(SpillCause::name), ["memory", "force_spill", "growth"]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SpillCause {
    /// The collection reached its threshold, and the pool did not raise it.
    Memory,
    /// More records were read than the force-spill count.
    ForceSpill,
    /// The pool had no room for a larger allocation or a large record.
    Growth,
}

impl SpillCause {
    /// Every cause.
    pub const ALL: [SpillCause; 3] = [SpillCause::Memory, SpillCause::ForceSpill, SpillCause::Growth];

    /// A name for records and logs.
    pub fn name(self) -> &'static str {
        ["memory", "force_spill", "growth"][self as usize]
    }
}

/// What a task is busy with.
///
/// ```
/// # use spillbench_engine::{Context, Phase};
/// # let context = Context::new(Default::default())?;
/// context.parallelize(0..1000, 2).distinct().count()?;
/// for phase in Phase::ALL {
///     println!("{}: {:?}", phase.name(), context.metrics().time_in(phase));
/// }
/// # Ok::<(), spillbench_engine::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Phase {
    /// Reading and decompressing input files.
    Read,
    /// Running operators and the action, and inserting into the map side's collection.
    Compute,
    /// Ordering a collection and writing it as a spill.
    Spill,
    /// Merging spills, on the map side into the data file.
    Merge,
    /// Writing a map output that never spilled, the index and the commit.
    Write,
    /// Finding blocks through the indexes, and reading them.
    Fetch,
    /// Combining, grouping or sorting what was fetched.
    Reduce,
}

impl Phase {
    /// Every phase, in the order of a job.
    pub const ALL: [Phase; 7] =
        [Phase::Read, Phase::Compute, Phase::Spill, Phase::Merge, Phase::Write, Phase::Fetch, Phase::Reduce];

    /// A name for records and logs.
    pub fn name(self) -> &'static str {
        ["read", "compute", "spill", "merge", "write", "fetch", "reduce"][self as usize]
    }
}
