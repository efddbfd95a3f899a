//! Errors that the user mends by typing something else. They come before the first trial, and exit with 2.

use std::fmt::Display;

use spillbench_reports::Error as StoreError;

#[derive(Debug, thiserror::Error)]
#[error("{problem}\nhelp: {help}")]
struct Refusal {
    problem: String,
    help: String,
}

/// An error that says what is wrong, then what to type instead.
pub fn refuse(problem: impl Display, help: impl Display) -> anyhow::Error {
    Refusal { problem: format!("{problem:#}"), help: help.to_string() }.into()
}

pub trait OrRefuse<T> {
    /// Turns the error and its causes into a refusal.
    fn or_refuse(self, help: impl Display) -> anyhow::Result<T>;
}

impl<T, E: Into<anyhow::Error>> OrRefuse<T> for Result<T, E> {
    fn or_refuse(self, help: impl Display) -> anyhow::Result<T> {
        self.map_err(|error| refuse(error.into(), help))
    }
}

pub fn is_wrong_usage(error: &anyhow::Error) -> bool {
    use StoreError::{Locked, NoRun, RunExists, WouldOverwrite};
    error.is::<Refusal>()
        || matches!(error.downcast_ref(), Some(NoRun(_) | RunExists(_) | WouldOverwrite(_) | Locked(_)))
}
