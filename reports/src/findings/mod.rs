//! What a run's trials show, as data. The wording is in `sections`.

mod breakdown;
mod effect;
mod knob;
mod metric;
mod noise;
mod point;
mod trade_off;
mod verdict;

use std::collections::HashMap;

use indexmap::IndexSet;

pub(crate) use self::breakdown::Breakdown;
pub(crate) use self::effect::{Change, Effect};
pub(crate) use self::knob::Knob;
pub(crate) use self::metric::{Metric, seconds};
pub use self::point::finalists;
pub(crate) use self::point::{Point, Standing};
pub(crate) use self::trade_off::{TradeOff, pareto_front};
pub use self::verdict::Verdict;
pub(crate) use self::verdict::{Confirmation, Finalist, MARGIN};
use crate::settings::Settings;
use crate::statistics::{Estimate, corrected, pairs_among};
use crate::store::Run;
use crate::trial::Role;

/// What a run's trials show.
#[derive(Debug)]
pub struct Findings<'a> {
    pub(crate) run: &'a Run,
    /// Fastest first by the search rounds.
    pub(crate) points: Vec<Point<'a>>,
    pub(crate) confirmation: Confirmation,
    /// The settings that have several values on the grid.
    pub(crate) knobs: Vec<Knob<'a>>,
    /// The keys that tell points apart: the knobs, and any on which the defaults leave the grid.
    pub(crate) distinguishing_keys: IndexSet<&'a str>,
    /// The ratio by which a point's time typically changes from one search round to the next.
    pub(crate) typical_step: Option<f64>,
    defaults: usize,
    /// The indices of the points that are on the grid.
    on_grid: Vec<usize>,
    effects: HashMap<(&'a str, Metric), Effect>,
    grid_size: usize,
}

impl<'a> Findings<'a> {
    /// Analyses a run, finished or not.
    pub fn of(run: &'a Run) -> Self {
        let points = point::rank(run, run.trials.iter());
        let defaults = points.iter().position(|point| point.is_default).expect("the defaults are always a point");
        let axes: Vec<Knob> = run.manifest.grid.iter().map(|(key, values)| Knob::new(key, values)).collect();
        let grid_size = axes.iter().map(|axis| axis.values.len()).fold(1, usize::saturating_mul);
        let on_grid: Vec<usize> = (0..points.len())
            .filter(|&index| axes.iter().all(|axis| axis.index_in(points[index].settings).is_some()))
            .collect();
        let searched = on_grid.iter().filter(|&&index| !points[index].trials.is_empty()).count() >= grid_size;
        let keys: IndexSet<&str> = std::iter::once(&points[defaults])
            .chain(&points)
            .flat_map(|point| point.settings.keys().map(String::as_str))
            .collect();
        let differs =
            |key: &&str| points.iter().any(|point| point.settings.get(*key) != run.manifest.defaults.get(*key));
        let mut findings = Self {
            run,
            confirmation: Confirmation::of(&points, defaults, searched),
            knobs: axes.into_iter().filter(|axis| axis.values.len() > 1).collect(),
            distinguishing_keys: keys.into_iter().filter(differs).collect(),
            typical_step: noise::typical_step(&points),
            points,
            defaults,
            on_grid,
            effects: HashMap::new(),
            grid_size,
        };
        findings.effects = findings.measure_effects();
        findings
    }

    /// What the run advises.
    pub fn verdict(&self) -> Verdict {
        self.confirmation.verdict
    }

    /// The settings to use: the defaults for [`Verdict::Keep`], and none without an answer.
    pub fn best(&self) -> Option<&'a Settings> {
        self.recommended().map(|point| point.settings)
    }

    /// The speed of [`best`](Self::best) as a multiple of the defaults', when they differ and both ran.
    pub fn gain(&self) -> Option<Estimate> {
        let recommended = self.confirmation.recommended?;
        self.confirmation.finalists.iter().find(|finalist| finalist.point == recommended)?.gain
    }

    /// The finalists that the confirm rounds cannot tell apart from [`best`](Self::best).
    pub fn ties(&self) -> Vec<&'a Settings> {
        self.tied().map(|point| point.settings).collect()
    }

    pub(crate) fn recommended(&self) -> Option<&Point<'a>> {
        self.confirmation.recommended.map(|index| &self.points[index])
    }

    pub(crate) fn tied(&self) -> impl Iterator<Item = &Point<'a>> {
        self.confirmation.finalists.iter().filter(|finalist| finalist.tied).map(|finalist| &self.points[finalist.point])
    }

    pub(crate) fn defaults(&self) -> &Point<'a> {
        &self.points[self.defaults]
    }

    pub(crate) fn grid_points(&self) -> impl Iterator<Item = &Point<'a>> {
        self.on_grid.iter().map(|&index| &self.points[index])
    }

    pub(crate) fn effect(&self, knob: &Knob<'a>, metric: Metric) -> Option<Effect> {
        self.effects.get(&(knob.key, metric)).copied()
    }

    /// The knobs, the one with the largest effect on throughput first.
    pub(crate) fn knobs_by_influence(&self) -> Vec<&Knob<'a>> {
        let influence = |knob| self.effect(knob, Metric::Throughput).map_or(0.0, |effect| effect.contrast.value);
        let mut knobs: Vec<_> = self.knobs.iter().collect();
        knobs.sort_by(|a, b| influence(b).total_cmp(&influence(a)));
        knobs
    }

    /// The number of rounds in `role` that have begun.
    pub(crate) fn rounds(&self, role: Role) -> usize {
        let trials = self.run.trials.iter().filter(|trial| trial.role == role);
        trials.map(|trial| trial.round).collect::<IndexSet<_>>().len()
    }

    /// Whether planned trials are missing.
    pub(crate) fn is_unfinished(&self) -> bool {
        let planned = self.run.manifest.rounds;
        let short = |point: &Point, role, rounds: u32| {
            point.failures().next().is_none()
                && point.trials.iter().filter(|t| t.role == role).count() < rounds as usize
        };
        let finalists = &self.confirmation.finalists;
        let awaits_confirmation = finalists.len() < 2 && planned.confirm > 0 && self::finalists(self.run, 1).len() > 1;
        self.on_grid.len() < self.grid_size
            || self.grid_points().any(|point| short(point, Role::Search, planned.search))
            || finalists.iter().any(|finalist| short(&self.points[finalist.point], Role::Confirm, planned.confirm))
            || awaits_confirmation
    }

    fn measure_effects(&self) -> HashMap<(&'a str, Metric), Effect> {
        // The extremes are picked from the data, so any pair of any knob's values might have been the one reported.
        let confidence = corrected(self.knobs.iter().map(|knob| pairs_among(knob.values.len())).sum());
        let cases = self.knobs.iter().flat_map(|knob| Metric::ALL.map(|metric| (knob, metric)));
        let effect = |knob, metric| Effect::of(&Breakdown::new(self, &[knob], metric), metric, confidence);
        cases.filter_map(|(knob, metric)| Some(((knob.key, metric), effect(knob, metric)?))).collect()
    }
}
