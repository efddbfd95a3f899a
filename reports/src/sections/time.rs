//! Where the time went.

use indexmap::IndexSet;

use super::CloseUp;
use crate::document::Block;
use crate::findings::{Findings, Point, seconds};
use crate::trial::{Percentiles, Trial};
use crate::wording::{capitalised, count, duration, or_not_recorded, share};

pub(super) fn phases(findings: &Findings<'_>) -> Vec<Block> {
    // Without a recommendation, the search's fastest point is the one to hold the defaults against.
    let fastest = findings.points.first().filter(|_| findings.recommended().is_none());
    let mut close_up = CloseUp::new(findings, fastest.map(|point| (point, "Fastest in search")));
    let trials = close_up.points.iter().flat_map(|point| point.measured());
    let phases: IndexSet<&String> =
        trials.flat_map(|trial| trial.phase_seconds.iter().flat_map(|all| all.keys())).collect();
    let note = summary(&close_up.points, &phases).unwrap_or_else(|| "Time per phase was not recorded.".to_owned());

    close_up.row("Whole job", seconds, duration);
    for phase in &phases {
        let cell = |point: &&Point| {
            let total = total(point, &phases).max(f64::MIN_POSITIVE);
            or_not_recorded(spent(point, phase), |spent| format!("{} ({})", duration(spent), share(spent / total)))
        };
        close_up.table.row(format!("Phase: {phase}"), close_up.points.iter().map(cell));
    }
    percentile_rows(&mut close_up, "task", |trial| trial.task_seconds);
    if close_up.points.iter().flat_map(|point| point.measured()).any(|trial| trial.spill_seconds.is_some()) {
        percentile_rows(&mut close_up, "spill", |trial| trial.spill_seconds);
    }
    close_up.row("Largest reducer's records", |trial| Some(trial.largest_reducer_records? as f64), count);
    [Block::Paragraph(note)].into_iter().chain(close_up.finish()).collect()
}

fn spent(point: &Point<'_>, phase: &str) -> Option<f64> {
    point.typical(|trial| trial.phase_seconds.as_ref()?.get(phase).copied().filter(|seconds| seconds.is_finite()))
}

fn total(point: &Point<'_>, phases: &IndexSet<&String>) -> f64 {
    phases.iter().filter_map(|phase| spent(point, phase)).sum()
}

fn summary(points: &[&Point<'_>], phases: &IndexSet<&String>) -> Option<String> {
    let name =
        |point: &Point| if point.is_default { "the defaults".to_owned() } else { format!("point {}", point.number) };
    let largest = |value: &dyn Fn(&str) -> Option<f64>| {
        let values = phases.iter().filter_map(|phase| Some((phase, value(phase)?)));
        values.max_by(|a, b| a.1.total_cmp(&b.1)).filter(|&(_, seconds)| seconds > 0.0)
    };
    let first = points.first()?;
    let (phase, longest) = largest(&|phase| spent(first, phase))?;
    let portion = share(longest / total(first, phases));
    let mut text = format!("With {}, the longest phase is “{phase}”, at {portion} of the tasks' time.", name(first));
    if let Some(second) = points.get(1)
        && second.typical(seconds) < first.typical(seconds)
        && let Some((phase, saved)) = largest(&|phase| Some(spent(first, phase)? - spent(second, phase)?))
    {
        text += &format!(" {} saves most in “{phase}”: {}.", capitalised(&name(second)), duration(saved));
    }
    Some(text + " Phases are summed over tasks, so with several threads they add up to more than the job's time.")
}

fn percentile_rows(close_up: &mut CloseUp<'_>, what: &str, field: fn(&Trial) -> Option<Percentiles>) {
    close_up.row(&format!("One {what}, p50"), |trial| Some(field(trial)?.p50), duration);
    close_up.row(&format!("One {what}, p99"), |trial| Some(field(trial)?.p99), duration);
    close_up.row(&format!("One {what}, longest"), |trial| Some(field(trial)?.max), duration);
}
