//! Why spills happened.

use indexmap::IndexMap;

use super::{CloseUp, differences};
use crate::document::Block;
use crate::findings::{Findings, Metric, Point};
use crate::trial::Trial;
use crate::wording::{bytes, count, plural, share};

pub(super) fn causes(findings: &Findings<'_>) -> Vec<Block> {
    let counted = |point| Some((point, Point::typical(point, |trial| Metric::Spills.of(trial))?));
    let counts: Vec<(&Point, f64)> = findings.points.iter().filter_map(counted).collect();
    let spilling = counts.iter().filter(|&&(_, spills)| spills > 0.0);
    let worst = spilling.clone().max_by(|a, b| a.1.total_cmp(&b.1));
    let measured = plural(counts.len(), "point");
    let overview = match worst {
        _ if counts.is_empty() => "Spill counts were not recorded.".to_owned(),
        None => format!("Nothing spilled, at any of {measured}. To see spills, lower --memory or use a larger input."),
        Some(&(point, spills)) => format!(
            "{} of {measured} spilled. The most spills, {} a trial, came at point {} ({}).",
            count(spilling.count() as f64),
            count(spills),
            point.number,
            differences(findings, point)
        ),
    };

    let mut close_up = CloseUp::new(findings, worst.map(|&(point, _)| (point, "Most spills")));
    let totals = totals_by_cause(findings);
    let whole = |field: fn(&Trial) -> Option<u64>| move |trial: &Trial| field(trial).map(|value| value as f64);
    close_up.row("Map-side spills", whole(|trial| trial.map_spills), count);
    close_up.row("Reduce-side spills", whole(|trial| trial.reduce_spills), count);
    for &cause in totals.keys() {
        // A trial that lists its causes had none of any other.
        let spills = |trial: &Trial| Some(trial.spill_causes.as_ref()?.get(cause).map_or(0.0, |&spills| spills as f64));
        close_up.row(&format!("Spills caused by {cause}"), spills, count);
    }
    close_up.row("Merge passes", whole(|trial| trial.merge_passes), count);
    close_up.row("Spilled, size in memory", whole(|trial| trial.memory_spilled_bytes), bytes);
    close_up.row("Spilled, size on disk", whole(|trial| trial.disk_spilled_bytes), bytes);
    close_up.row("Shuffle output", whole(|trial| trial.shuffle_write_bytes), bytes);
    close_up.row("Write calls of spills and merges", whole(|trial| trial.write_calls), count);
    close_up.row("Largest task's tracked memory", whole(|trial| trial.peak_tracked_bytes), bytes);

    let all: f64 = totals.values().sum();
    let explain =
        |(cause, spills): (&&str, &f64)| format!("{cause}, {} of all spills{}", share(spills / all), meaning(cause));
    let reasons = match worst {
        Some(_) if totals.is_empty() => Some(Block::Paragraph("Their causes were not recorded.".to_owned())),
        _ => (!totals.is_empty()).then(|| Block::List(totals.iter().map(explain).collect())),
    };
    [Block::Paragraph(overview)].into_iter().chain(reasons).chain(close_up.finish()).collect()
}

/// The causes that occurred, the commonest first.
fn totals_by_cause<'a>(findings: &Findings<'a>) -> IndexMap<&'a str, f64> {
    let mut totals = IndexMap::new();
    let trials = findings.points.iter().flat_map(Point::measured);
    for (cause, &spills) in
        trials.flat_map(|trial| trial.spill_causes.iter().flatten()).filter(|(_, spills)| **spills > 0)
    {
        *totals.entry(cause.as_str()).or_insert(0.0) += spills as f64;
    }
    totals.sort_by(|_, a: &f64, _, b| b.total_cmp(a));
    totals
}

fn meaning(cause: &str) -> &'static str {
    match cause {
        "memory" => {
            ": a task passed its threshold, asked for more memory and was granted too little. More --memory or fewer \
             --threads gives each task a larger share."
        }
        "force_spill" => {
            ": a task read more records than --force-spill allows, whatever memory was free. A higher count, or off, \
             avoids these."
        }
        "growth" => {
            ": a collection had to grow or take a large record, and the old and the new allocation did not fit \
             together. More --memory avoids these."
        }
        _ => ".",
    }
}
