//! The flags for shuffle settings, their defaults, and the values that a sweep tries when it is given none.

use std::collections::HashSet;

use anyhow::Result;
use spillbench_reports::{Grid, Settings, Value, parse_size};

use super::values;
use crate::machine;
use crate::planner::grid::flag;
use crate::refusal::refuse;

const KIB: u64 = 1 << 10;
const MIB: u64 = 1 << 20;

/// What a command takes when `--threads` or `--memory` is not given.
struct Resources {
    threads: u64,
    memory_per_thread: u64,
}

/// Tight enough that the default corpus spills often at the least threshold, and never at the largest. The threads
/// are fixed so that this holds on every machine: more would mean smaller splits, and nothing left to spill.
const SWEEP_RESOURCES: Resources = Resources { threads: 2, memory_per_thread: 4 * MIB };

#[derive(clap::Args)]
#[command(next_help_heading = "Settings (one value in `run`, a comma list in `sweep`)")]
pub struct SettingsArgs {
    /// What a task may hold before it asks the pool for memory [default: 5m; swept: 1m,5m,64m]
    #[arg(long, value_name = "SIZE", value_delimiter = ',', value_parser = parse_size)]
    initial_threshold: Vec<u64>,
    /// The size of each write to a spill file [default: 32k; swept: 4k,32k,1m]
    #[arg(long, value_name = "SIZE", value_delimiter = ',', value_parser = values::whole_kibibytes)]
    file_buffer: Vec<u64>,
    /// Spill after this many records, whatever their size [default: off; swept: 250000,1000000,off]
    #[arg(long, value_name = "N|off", value_delimiter = ',', value_parser = values::record_limit)]
    force_spill: Vec<Value>,
    /// Partitions of the shuffle [default: 16; swept: 2,16,200]
    #[arg(long, value_name = "N", value_delimiter = ',', value_parser = values::count)]
    reducers: Vec<u64>,
    /// The execution memory pool, which threads share equally [default: 256m per thread; in a sweep, 4m per thread]
    #[arg(long, value_name = "SIZE", value_delimiter = ',', value_parser = parse_size)]
    memory: Vec<u64>,
    /// Tasks that run at once [default: the number of cores; in a sweep, 2]
    #[arg(long, value_name = "N", value_delimiter = ',', value_parser = values::count)]
    threads: Vec<u64>,
    /// The least number of input splits; none is much over 32m [default: the number of threads]
    #[arg(long, value_name = "N", value_delimiter = ',', value_parser = values::count)]
    map_partitions: Vec<u64>,
    /// Combine every record on the map side, as Spark does, or only while it pays [default: full]
    #[arg(long, value_name = "MODE", value_delimiter = ',', value_parser = ["full", "adaptive"])]
    combine: Vec<String>,
    /// How spills and map outputs are compressed [default: none]
    #[arg(long, value_name = "CODEC", value_delimiter = ',', value_parser = ["none", "lz4", "zstd"])]
    compression: Vec<String>,
}

/// One setting, as the user gave it and as it is when they do not.
struct Knob {
    key: &'static str,
    given: Vec<Value>,
    default: Value,
    swept: Vec<Value>,
}

impl Knob {
    fn new<T: Into<Value>>(key: &'static str, given: impl IntoIterator<Item = T>, default: impl Into<Value>) -> Self {
        let default = default.into();
        Self { key, given: given.into_iter().map(Into::into).collect(), swept: vec![default.clone()], default }
    }

    fn swept_over(self, values: impl IntoIterator<Item: Into<Value>>) -> Self {
        Self { swept: values.into_iter().map(Into::into).collect(), ..self }
    }

    /// The default, unless the user's list leaves it out: then their first value.
    fn baseline(&self) -> Value {
        self.given.first().filter(|_| !self.given.contains(&self.default)).unwrap_or(&self.default).clone()
    }
}

fn baseline_of(knobs: &[Knob]) -> Settings {
    knobs.iter().map(|knob| (knob.key.to_owned(), knob.baseline())).collect()
}

impl SettingsArgs {
    /// The one point that `run` measures.
    pub fn point(&self) -> Result<Settings> {
        let knobs = self.knobs(Resources { threads: machine::cores().get() as u64, memory_per_thread: 256 * MIB });
        match knobs.iter().find(|knob| knob.given.len() > 1) {
            Some(knob) => Err(refuse(
                format!("`run` measures one point, but {} has {} values", flag(knob.key), knob.given.len()),
                "give it one value, or compare them with `harness sweep`",
            )),
            None => Ok(baseline_of(&knobs)),
        }
    }

    /// The point of the grid that a sweep measures gains against.
    pub fn baseline(&self) -> Settings {
        baseline_of(&self.knobs(SWEEP_RESOURCES))
    }

    pub fn grid(&self) -> Result<Grid> {
        let axis = |knob: Knob| {
            let mut seen = HashSet::new();
            if let Some(repeated) = knob.given.iter().find(|&value| !seen.insert(value)) {
                let problem = format!("{} lists {} twice", flag(knob.key), repeated.label(knob.key));
                return Err(refuse(problem, "list each value once; --repeats says how often each is measured"));
            }
            Ok((knob.key.to_owned(), if knob.given.is_empty() { knob.swept } else { knob.given }))
        };
        self.knobs(SWEEP_RESOURCES).into_iter().map(axis).collect()
    }

    fn knobs(&self, Resources { threads, memory_per_thread }: Resources) -> [Knob; 9] {
        let most_threads = self.threads.iter().copied().max().unwrap_or(threads);
        [
            Knob::new("initial_threshold", self.initial_threshold.clone(), 5 * MIB).swept_over([
                MIB,
                5 * MIB,
                64 * MIB,
            ]),
            Knob::new("file_buffer", self.file_buffer.clone(), 32 * KIB).swept_over([4 * KIB, 32 * KIB, MIB]),
            Knob::new("force_spill", self.force_spill.clone(), None).swept_over([Some(250_000), Some(1_000_000), None]),
            Knob::new("reducers", self.reducers.clone(), 16).swept_over([2, 16, 200]),
            Knob::new("memory", self.memory.clone(), memory_per_thread.saturating_mul(most_threads)),
            Knob::new("threads", self.threads.clone(), threads),
            Knob::new("map_partitions", self.map_partitions.clone(), most_threads),
            Knob::new("combine", self.combine.iter().map(String::as_str), "full"),
            Knob::new("compression", self.compression.iter().map(String::as_str), "none"),
        ]
    }
}
