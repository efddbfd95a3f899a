//! Names a winner, or declines to, from the confirm rounds alone.
//!
//! The fastest of many noisy points is partly lucky, so search timings choose the finalists and play no part here.

use std::collections::BTreeMap;

use super::metric::seconds;
use super::point::{Point, Standing};
use crate::statistics::{CONFIDENCE, Estimate, Interval, corrected, paired_ratio, pairs_among, trimmed_mean};
use crate::trial::Role;

/// The defaults are kept once a gain this large is ruled out. A smaller margin would need far more rounds.
pub(crate) const MARGIN: f64 = 0.05;

/// A finalist that changes fewer settings is preferred to the fastest, if tied with it and at most this much slower.
const SIMPLICITY_BONUS: f64 = 0.02;

/// What a run advises.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    /// A finalist is faster than the defaults.
    Improved,
    /// The defaults failed or exceed the memory cap, and a finalist does neither.
    Replace,
    /// No finalist is faster than the defaults, and a gain of 5% is ruled out; or nothing else was eligible.
    Keep,
    /// The confirm rounds are missing, or too noisy to tell.
    Inconclusive,
    /// No point both ran well and is known to fit the cap.
    NothingEligible,
}

/// A point that had confirm rounds.
#[derive(Debug)]
pub(crate) struct Finalist {
    /// Its index among the run's points.
    pub point: usize,
    /// Its speed as a multiple of the defaults'.
    pub gain: Option<Estimate>,
    /// Whether it is eligible and cannot be told apart from the recommended point.
    pub tied: bool,
}

#[derive(Debug)]
pub(crate) struct Confirmation {
    pub verdict: Verdict,
    /// Fastest first, with the defaults among them.
    pub finalists: Vec<Finalist>,
    /// The index of the recommended point.
    pub recommended: Option<usize>,
    /// How many finalists were compared with the defaults.
    pub comparisons: usize,
}

impl Confirmation {
    /// `searched` says that every point of the grid has been visited.
    pub fn of(points: &[Point<'_>], defaults: usize, searched: bool) -> Self {
        let times: Vec<_> = points.iter().map(|point| point.by_round(Role::Confirm, seconds)).collect();
        let confirmed = |&index: &usize| points[index].trials.iter().any(|trial| trial.role == Role::Confirm);
        let mut order: Vec<usize> = (0..points.len()).filter(confirmed).collect();
        let comparisons = order.iter().filter(|&&index| index != defaults).count();
        let gain = |index: usize| speedup(&times[index], &times[defaults], corrected(comparisons));

        // By paired gain where the defaults ran throughout, so that the order agrees with the gains beside it.
        let paired = points[defaults].standing != Standing::Failed && order.iter().all(|&index| gain(index).is_some());
        let slowness = |index: usize| match gain(index) {
            _ if points[index].standing == Standing::Failed => f64::INFINITY,
            Some(gain) if paired => -gain.value,
            _ => trimmed_mean(times[index].values().map(|s| s.ln()), CONFIDENCE).map_or(f64::INFINITY, |e| e.value),
        };
        order.sort_by(|&a, &b| slowness(a).total_cmp(&slowness(b)));

        let finalist = |point: usize| {
            let comparable = point != defaults && points[point].standing != Standing::Failed;
            Finalist { point, gain: gain(point).filter(|_| comparable), tied: false }
        };
        let mut finalists: Vec<Finalist> = order.into_iter().map(finalist).collect();
        let eligible = |index: usize| points[index].standing == Standing::Eligible && !times[index].is_empty();
        let challengers: Vec<_> = finalists.iter().filter(|f| f.point != defaults && eligible(f.point)).collect();
        let (verdict, mut recommended) = decide(points, defaults, &challengers, searched);

        // The winner is picked from these same rounds, so any pair of challengers might have been the one compared.
        let lead = |best: usize, other: usize| {
            let family = if best == defaults { comparisons } else { pairs_among(comparisons) };
            speedup(&times[best], &times[other], corrected(family))
        };
        let is_tie = |lead: Estimate| lead.interval.is_none_or(|interval| interval.low <= 1.0);
        if let (Verdict::Improved, Some(fastest)) = (verdict, recommended) {
            // Otherwise noise would decide the value of every knob that does nothing.
            let close = |&other: &usize| {
                lead(fastest, other).is_some_and(|lead| is_tie(lead) && lead.value <= 1.0 + SIMPLICITY_BONUS)
            };
            let proven = challengers.iter().filter(|finalist| finalist.beats_defaults()).map(|finalist| finalist.point);
            recommended = proven.filter(close).min_by_key(|&index| points[index].changes_from(&points[defaults]));
        }

        if let Some(best) = recommended {
            for other in finalists.iter_mut().filter(|f| f.point != best && f.point != defaults && eligible(f.point)) {
                other.tied = lead(best, other.point).is_none_or(is_tie);
            }
        }
        Self { verdict, finalists, recommended, comparisons }
    }
}

impl Finalist {
    pub fn gain_interval(&self) -> Option<Interval> {
        self.gain?.interval
    }

    pub fn beats_defaults(&self) -> bool {
        self.gain_interval().is_some_and(|gain| gain.low > 1.0)
    }
}

fn decide(
    points: &[Point<'_>],
    defaults: usize,
    challengers: &[&Finalist],
    searched: bool,
) -> (Verdict, Option<usize>) {
    let eligible = points.iter().filter(|point| point.standing == Standing::Eligible).count();
    let faster = challengers.iter().find(|finalist| finalist.beats_defaults());
    let bounded = |finalist: &&Finalist| finalist.gain_interval().is_some_and(|gain| gain.high < 1.0 + MARGIN);
    match (points[defaults].standing, challengers.first(), faster) {
        _ if eligible == 0 => (Verdict::NothingEligible, None),
        (Standing::Failed | Standing::OverCap, Some(fastest), _) => (Verdict::Replace, Some(fastest.point)),
        (_, _, Some(faster)) => (Verdict::Improved, Some(faster.point)),
        (Standing::Eligible, None, _) if eligible == 1 && searched => (Verdict::Keep, Some(defaults)),
        (Standing::Eligible, Some(_), _) if challengers.iter().all(bounded) => (Verdict::Keep, Some(defaults)),
        _ => (Verdict::Inconclusive, None),
    }
}

/// How many times as fast `point` is as `other`, over the rounds that both finished.
fn speedup(point: &BTreeMap<u32, f64>, other: &BTreeMap<u32, f64>, confidence: f64) -> Option<Estimate> {
    paired_ratio(point.iter().filter_map(|(round, &seconds)| Some((*other.get(round)?, seconds))), confidence)
}
