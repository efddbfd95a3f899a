//! What can go wrong while making a corpus or running a job.

/// A result whose error is this crate's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// What can go wrong while making a corpus or running a job.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A corpus was asked for that the generator cannot make.
    #[error("a corpus's {name} must be {range}")]
    OutOfRange {
        /// The field of [`Corpus`](crate::Corpus) at fault.
        name: &'static str,
        /// The values that it may take.
        range: &'static str,
    },
}
