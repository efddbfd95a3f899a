//! What Spillbench measures: generated corpora, the jobs that run on them, and the check of their answers.

mod corpus;
mod error;

pub use corpus::Corpus;
pub use error::{Error, Result};
