//! The flags that say how trials are run.

use std::path::PathBuf;
use std::time::Duration;

use super::values;
use crate::backend::Engine;

#[derive(clap::Args)]
#[command(next_help_heading = "Trials")]
pub struct TrialArgs {
    /// What runs the job
    #[arg(long, value_enum, default_value_t)]
    pub engine: Engine,
    /// Stop a trial after this long, such as 90s or 2h
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = values::duration)]
    pub timeout: Duration,
    /// Where shuffle files go; choose the disk that you want to measure
    #[arg(long, value_name = "DIR", default_value_os_t = std::env::temp_dir())]
    pub scratch: PathBuf,
}
