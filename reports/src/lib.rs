//! Stored trials, statistics and reports for Spillbench.
//!
//! A sweep makes a [`RunWriter`] and appends each [`Trial`]; after the search rounds it asks for the [`finalists`].
//! [`Findings::of`] then analyses the [`Run`], for [`terminal_summary`] and [`write_report`].

mod error;
mod manifest;
mod output;
mod settings;
mod size;
mod store;
mod trial;

pub use error::Error;
pub use manifest::{FORMAT_VERSION, Input, Machine, Manifest, Rounds};
pub use output::{Findings, finalists, terminal_summary, write_report};
pub use settings::{Grid, Settings, Value, flags};
pub use size::{SizeError, approximate_size, format_size, parse_size};
pub use store::{Run, RunWriter};
pub use trial::{Percentiles, Role, Status, Trial};
