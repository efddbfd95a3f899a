//! The sizes past which the engine refuses a job, with [`Error::Limit`].
//!
//! ```
//! # use spillbench_engine::{Context, Error, limits};
//! # let context = Context::new(Default::default())?;
//! let too_many = context.parallelize(0..10, 1).repartition(limits::REDUCERS + 1);
//! assert!(matches!(too_many.count(), Err(Error::Limit(_))));
//! # Ok::<(), Error>(())
//! ```

use crate::{Error, Result};

/// Bytes in one line of a text file.
pub const LINE_BYTES: usize = 256 << 20;

/// Encoded bytes in one record, key and value together.
pub const RECORD_BYTES: usize = 1 << 30;

/// Partitions of one shuffle.
pub const REDUCERS: usize = 100_000;

/// Partitions of any RDD.
pub const PARTITIONS: usize = 1_000_000;

/// Operators between an RDD and its source or its last checkpoint.
pub const LINEAGE_DEPTH: usize = 2_000;

/// Task slots.
pub const THREADS: usize = 1_024;

/// Refuses a count of `what` that is 0 or past `limit`.
pub(crate) fn check_count(what: &str, count: usize, limit: usize) -> Result<()> {
    match count {
        0 => Err(Error::Invalid(format!("the number of {what} must be at least 1"))),
        _ if count > limit => Err(Error::Limit(format!("{count} {what} is past the limit of {limit}"))),
        _ => Ok(()),
    }
}
