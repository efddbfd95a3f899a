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

/// Per thread, so that a task's share, and with it the spills, do not depend on the machine.
const MEMORY_PER_THREAD: u64 = 16 * MIB;

#[derive(clap::Args)]
#[command(next_help_heading = "Settings (one value in `run`, a comma list in `sweep`)")]
pub struct SettingsArgs {
    /// What a task may hold before it asks the pool for memory [default: 5m; swept: 1m,5m,64m]
    #[arg(long, value_name = "SIZE", value_delimiter = ',', value_parser = parse_size)]
    initial_threshold: Vec<u64>,
    /// The size of each write to a spill file [default: 32k; swept: 4k,32k,1m]
    #[arg(long, value_name = "SIZE", value_delimiter = ',', value_parser = values::whole_kibibytes)]
    file_buffer: Vec<u64>,
    /// Spill after this many records, whatever their size [default: off; swept: 100000,1000000,off]
    #[arg(long, value_name = "N|off", value_delimiter = ',', value_parser = values::record_limit)]
    force_spill: Vec<Value>,
    /// Partitions of the shuffle [default: 16; swept: 2,16,200]
    #[arg(long, value_name = "N", value_delimiter = ',', value_parser = values::count)]
    reducers: Vec<u64>,
    /// The execution memory pool, which threads share equally [default: 16m per thread]
    #[arg(long, value_name = "SIZE", value_delimiter = ',', value_parser = parse_size)]
    memory: Vec<u64>,
    /// Tasks that run at once [default: the number of cores]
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

impl SettingsArgs {
    /// The one point that `run` measures.
    pub fn point(&self) -> Result<Settings> {
        match self.knobs().iter().find(|knob| knob.given.len() > 1) {
            Some(knob) => Err(refuse(
                format!("`run` measures one point, but {} has {} values", flag(knob.key), knob.given.len()),
                "give it one value, or compare them with `harness sweep`",
            )),
            None => Ok(self.baseline()),
        }
    }

    /// The point of the grid that a sweep measures gains against.
    pub fn baseline(&self) -> Settings {
        self.knobs().iter().map(|knob| (knob.key.to_owned(), knob.baseline())).collect()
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
        self.knobs().into_iter().map(axis).collect()
    }

    fn knobs(&self) -> [Knob; 9] {
        let cores = machine::cores().get() as u64;
        let most_threads = self.threads.iter().copied().max().unwrap_or(cores);
        [
            Knob::new("initial_threshold", self.initial_threshold.clone(), 5 * MIB).swept_over([
                MIB,
                5 * MIB,
                64 * MIB,
            ]),
            Knob::new("file_buffer", self.file_buffer.clone(), 32 * KIB).swept_over([4 * KIB, 32 * KIB, MIB]),
            Knob::new("force_spill", self.force_spill.clone(), None).swept_over([Some(100_000), Some(1_000_000), None]),
            Knob::new("reducers", self.reducers.clone(), 16).swept_over([2, 16, 200]),
            Knob::new("memory", self.memory.clone(), MEMORY_PER_THREAD.saturating_mul(most_threads)),
            Knob::new("threads", self.threads.clone(), cores),
            Knob::new("map_partitions", self.map_partitions.clone(), most_threads),
            Knob::new("combine", self.combine.iter().map(String::as_str), "full"),
            Knob::new("compression", self.compression.iter().map(String::as_str), "none"),
        ]
    }
}
