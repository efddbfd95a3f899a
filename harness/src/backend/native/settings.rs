//! A point's settings, in the engine's terms.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use spillbench_engine::{Combine, Compression, Config, limits};
use spillbench_reports::Settings;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NativeSettings {
    initial_threshold: usize,
    file_buffer: usize,
    force_spill: Option<u64>,
    pub reducers: usize,
    memory: usize,
    threads: usize,
    pub map_partitions: usize,
    #[serde(with = "CombineName")]
    combine: Combine,
    #[serde(with = "CompressionName")]
    compression: Compression,
}

#[derive(Deserialize)]
#[serde(remote = "Combine", rename_all = "lowercase")]
enum CombineName {
    Full,
    Adaptive,
}

#[derive(Deserialize)]
#[serde(remote = "Compression", rename_all = "lowercase")]
enum CompressionName {
    None,
    Lz4,
    Zstd,
}

impl NativeSettings {
    pub fn read(settings: &Settings) -> Result<Self> {
        serde_json::to_value(settings)
            .and_then(serde_json::from_value)
            .context("the native engine cannot use these settings")
    }

    pub fn config(&self) -> Config {
        Config {
            initial_threshold: self.initial_threshold,
            file_buffer: self.file_buffer,
            force_spill: self.force_spill,
            memory: self.memory,
            threads: self.threads,
            combine: self.combine,
            compression: self.compression,
            // A retry would pass a failure off as a slow trial with doubled counters.
            max_task_attempts: 1,
            ..Config::default()
        }
    }

    /// The engine checks the partition counts only when the job runs, which is too late for a sweep.
    pub fn validate(&self) -> Result<()> {
        for (flag, count, limit) in [
            ("--reducers", self.reducers, limits::REDUCERS),
            ("--map-partitions", self.map_partitions, limits::PARTITIONS),
        ] {
            ensure!(count <= limit, "{flag} {count} is past the limit of {limit}");
        }
        Ok(self.config().validate()?)
    }
}
