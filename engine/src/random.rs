//! Seeded draws for sampling.

use rand::Rng;

/// Uniform between 0 and 1, and neither, so that it can be a divisor or have its logarithm taken.
pub(crate) fn open_unit(random: &mut impl Rng) -> f64 {
    ((random.next_u64() >> 12) as f64 + 0.5) / (1u64 << 52) as f64
}
