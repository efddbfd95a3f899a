//! Groups trials by their settings, and decides which points may be recommended.

use std::collections::BTreeMap;

use indexmap::IndexMap;

use super::metric::{Metric, seconds};
use crate::settings::Settings;
use crate::statistics::median;
use crate::store::Run;
use crate::trial::{Role, Status, Trial};

/// One combination of settings, and its trials.
#[derive(Debug)]
pub(crate) struct Point<'a> {
    /// Its name in reports: its place in the search rounds, from 1.
    pub number: usize,
    pub settings: &'a Settings,
    pub is_default: bool,
    pub standing: Standing,
    /// Failed trials and warm-ups included.
    pub trials: Vec<&'a Trial>,
}

/// Whether a point may be recommended, or why not.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Standing {
    Eligible,
    NotRun,
    /// A trial failed, timed out or was wrong. Settings that sometimes fail are no advice, however fast.
    Failed,
    OverCap,
    /// There is a cap, and no peak RSS to hold against it.
    MemoryUnknown,
    Untimed,
}

impl<'a> Point<'a> {
    /// The trials that may be averaged.
    pub fn measured(&self) -> impl Iterator<Item = &'a Trial> {
        self.trials.iter().copied().filter(|trial| trial.status == Status::Ok && trial.role != Role::WarmUp)
    }

    pub fn by_round(&self, role: Role, value: impl Fn(&Trial) -> Option<f64>) -> BTreeMap<u32, f64> {
        let trials = self.measured().filter(|trial| trial.role == role);
        trials.filter_map(|trial| Some((trial.round, value(trial)?))).collect()
    }

    /// The median over the search rounds, where all points are on an equal footing.
    pub fn screened(&self, metric: Metric) -> Option<f64> {
        metric.median(self.by_round(Role::Search, |trial| metric.of(trial)).into_values())
    }

    /// The median over the search and confirm rounds.
    pub fn typical(&self, value: impl Fn(&Trial) -> Option<f64>) -> Option<f64> {
        median(self.measured().filter_map(value))
    }

    /// The highest of any trial, since a cap must hold every time.
    pub fn peak_rss(&self) -> Option<f64> {
        self.measured().filter_map(|trial| Metric::PeakRss.of(trial)).reduce(f64::max)
    }

    pub fn failures(&self) -> impl Iterator<Item = &'a Trial> {
        self.trials.iter().copied().filter(|trial| trial.status != Status::Ok)
    }

    /// The number of settings in which it differs from `other`.
    pub fn changes_from(&self, other: &Self) -> usize {
        self.settings.iter().filter(|&(key, value)| other.settings.get(key) != Some(value)).count()
    }

    fn standing_under(&self, cap: Option<u64>) -> Standing {
        match (cap, self.peak_rss()) {
            _ if self.failures().next().is_some() => Standing::Failed,
            _ if self.measured().next().is_none() => Standing::NotRun,
            _ if self.typical(seconds).is_none() => Standing::Untimed,
            (Some(_), None) => Standing::MemoryUnknown,
            (Some(cap), Some(peak)) if peak > cap as f64 => Standing::OverCap,
            _ => Standing::Eligible,
        }
    }
}

/// The defaults and every point that `trials` visit, fastest first by their search rounds.
pub(crate) fn rank<'a>(run: &'a Run, trials: impl Iterator<Item = &'a Trial>) -> Vec<Point<'a>> {
    let defaults = &run.manifest.defaults;
    let identity = |settings: &'a Settings| settings.iter().collect::<BTreeMap<_, _>>();
    let mut groups = IndexMap::from([(identity(defaults), (defaults, Vec::new()))]);
    for trial in trials {
        groups.entry(identity(&trial.settings)).or_insert((&trial.settings, Vec::new())).1.push(trial);
    }
    // Equal times then rank by settings, not by the order that the rounds were shuffled in.
    groups.sort_keys();

    let mut points = Vec::new();
    for (settings, trials) in groups.into_values() {
        let is_default = settings == defaults;
        let mut point = Point { number: 0, settings, is_default, standing: Standing::NotRun, trials };
        point.standing = point.standing_under(run.manifest.max_rss_bytes);
        points.push(point);
    }
    points.sort_by_cached_key(|point| {
        let failed_in_search = point.failures().any(|trial| trial.role == Role::Search);
        // Positive floats order as their bits do.
        (failed_in_search, median(point.by_round(Role::Search, seconds).into_values()).map_or(u64::MAX, f64::to_bits))
    });
    points.iter_mut().zip(1..).for_each(|(point, number)| point.number = number);
    points
}

/// The points to measure in the confirm rounds: the defaults, then at most `count` others, fastest first.
///
/// A finalist fits the memory cap and never failed. Only search trials are read, so a resumed run gets the same ones.
pub fn finalists(run: &Run, count: usize) -> Vec<Settings> {
    let points = rank(run, run.trials.iter().filter(|trial| trial.role == Role::Search));
    let challengers = points.iter().filter(|point| !point.is_default && point.standing == Standing::Eligible);
    [&run.manifest.defaults].into_iter().chain(challengers.map(|point| point.settings).take(count)).cloned().collect()
}
