//! The measurements that points and knobs are compared on.

use crate::statistics::median;
use crate::trial::Trial;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Metric {
    Throughput,
    Spills,
    PeakRss,
    SpilledBytes,
    WriteCalls,
}

impl Metric {
    pub const ALL: [Self; 5] = [Self::Throughput, Self::Spills, Self::PeakRss, Self::SpilledBytes, Self::WriteCalls];
    pub const PLOTTED: [Self; 3] = [Self::Throughput, Self::Spills, Self::PeakRss];

    pub fn name(self) -> &'static str {
        match self {
            Self::Throughput => "throughput",
            Self::Spills => "spills",
            Self::PeakRss => "peak RSS",
            Self::SpilledBytes => "bytes spilled",
            Self::WriteCalls => "write calls",
        }
    }

    /// Whether it is averaged as a logarithm and compared as a ratio. Counters can be 0, so they are not.
    pub fn is_multiplicative(self) -> bool {
        matches!(self, Self::Throughput | Self::PeakRss)
    }

    /// A median throughput is the throughput at the median time. The midpoint of two throughputs is higher than that,
    /// the more so the noisier they are, and would disagree with the order of the points.
    pub fn median(self, values: impl Iterator<Item = f64>) -> Option<f64> {
        match self {
            Self::Throughput => median(values.map(f64::recip)).map(f64::recip),
            _ => median(values),
        }
    }

    pub fn of(self, trial: &Trial) -> Option<f64> {
        match self {
            Self::Throughput => positive(trial.mb_per_s).or_else(|| positive(Some(megabytes(trial)? / trial.seconds?))),
            // One side alone would pass for the total.
            Self::Spills => Some(trial.map_spills? as f64 + trial.reduce_spills? as f64),
            Self::PeakRss => positive(Some(trial.peak_rss_bytes? as f64)),
            Self::SpilledBytes => Some(trial.disk_spilled_bytes? as f64),
            Self::WriteCalls => Some(trial.write_calls? as f64),
        }
    }
}

/// What points are ranked by. Unlike throughput, it needs no input size.
pub(crate) fn seconds(trial: &Trial) -> Option<f64> {
    positive(trial.seconds).or_else(|| positive(Some(megabytes(trial)? / trial.mb_per_s?)))
}

fn megabytes(trial: &Trial) -> Option<f64> {
    Some(trial.input_bytes? as f64 / 1e6)
}

/// No job takes no time or no memory: such a figure was not really measured, and has no logarithm.
fn positive(value: Option<f64>) -> Option<f64> {
    value.filter(|value| value.is_finite() && *value > 0.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_median_throughput_is_the_throughput_at_the_median_time() {
        // 12 MB in 1 s and in 3 s.
        assert!((Metric::Throughput.median([12.0, 4.0].into_iter()).unwrap() - 6.0).abs() < 1e-9);
        assert_eq!(Metric::Spills.median([12.0, 4.0].into_iter()), Some(8.0));
    }
}
