//! How much a point's time varies between search rounds, and what counts as a stall.

use super::metric::seconds;
use super::point::Point;
use crate::statistics::median;
use crate::trial::Role;

/// Normal noise spreads three rounds this many typical steps apart at about one point in 50.
const STALL_STEPS: f64 = 4.0;
/// However quiet the machine, a trial that is only this much slower has not stalled.
const LEAST_STALL: f64 = 1.1;

/// The typical ratio of the longer to the shorter time, from one of a point's search rounds to the next.
pub(super) fn typical_step(points: &[Point<'_>]) -> Option<f64> {
    median(points.iter().flat_map(|point| {
        let times: Vec<f64> = point.by_round(Role::Search, seconds).into_values().collect();
        times.windows(2).map(|pair| pair[0].max(pair[1]) / pair[0].min(pair[1])).collect::<Vec<_>>()
    }))
}

/// How many times slower than its point's best round a trial may count in a knob's mean.
///
/// Three rounds are too few to trim, and a few trials that stall tenfold would drag a mean below most of its points.
pub(super) fn stall_limit(typical_step: Option<f64>) -> f64 {
    typical_step.map_or(f64::INFINITY, |step| step.powf(STALL_STEPS).max(LEAST_STALL))
}
