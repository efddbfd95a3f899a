//! The groups of flags that several commands share.

mod corpus;
mod data;
mod settings;
mod trial;
mod values;

pub use corpus::{CorpusArgs, Workload};
pub use data::DataArgs;
pub use settings::SettingsArgs;
pub use trial::TrialArgs;
