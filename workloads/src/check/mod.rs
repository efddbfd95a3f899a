//! Checks a job's output against its input, in constant memory and at the cost of one hash per group.
//!
//! The output is boiled down to sums, which ignore the order of groups and the partition that each came from:
//! - Σ hash(key) × weight, where the weight stands for the group's values. It is linear, so a pass over the input
//!   gives the same sum with no grouping. It changes when a record is lost, doubled or given to another key.
//! - A sum over the exact counts of the keys whose hash is below a limit. It is not linear, so it changes when a
//!   key comes out twice with its records divided, which the first sum cannot see.
//!
//! A sort's output is also compared line by line with the line before, within partitions and across them.

mod answer;
mod lines;
mod reference;

pub use answer::Answer;
pub(crate) use answer::{SortedRun, value_weight};
pub use reference::{InvalidText, Mismatch, Reference};
