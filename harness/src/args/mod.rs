//! The groups of flags that several commands share.

mod corpus;
mod data;
mod settings;
mod trial;
mod values;

pub use corpus::{CorpusArgs, Workload};

/// What every command that runs trials takes: the data, the settings, and how a trial is run.
#[derive(clap::Args)]
pub struct Experiment {
    #[command(flatten)]
    pub data: data::DataArgs,
    #[command(flatten)]
    pub settings: settings::SettingsArgs,
    #[command(flatten)]
    pub trials: trial::TrialArgs,
}
