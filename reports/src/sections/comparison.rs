//! Several runs side by side.

use indexmap::IndexSet;

use super::{answer, repeat};
use crate::document::{Block, Column, Table};
use crate::findings::{Findings, Knob, Metric, Point};
use crate::plot::comparison_plot;
use crate::wording::{or_not_recorded, quantity};

type Named<'a> = (&'a str, &'a Findings<'a>);

pub(super) fn side_by_side(runs: &[Named<'_>]) -> Vec<Block> {
    let answers = runs.iter().map(|(name, findings)| format!("{name}: {}", answer::headline(findings)));
    let note = "The runs were not interleaved, so a gap between them may be the machine's doing and has no interval. \
                A plotted mean is over that run's own values of the other settings. Each run's report follows.";
    let mut blocks = vec![
        Block::List(answers.collect()),
        Block::Heading("Side by side".to_owned()),
        Block::Paragraph(note.to_owned()),
        Block::Table(table(runs)),
    ];
    let keys: IndexSet<&str> = runs.iter().flat_map(|(_, findings)| &findings.knobs).map(|knob| knob.key).collect();
    for key in keys {
        let values = runs.iter().filter_map(|(_, findings)| findings.run.manifest.grid.get(key)).flatten();
        let knob = Knob::new(key, values);
        let plots: Vec<_> = Metric::PLOTTED.iter().filter_map(|&metric| comparison_plot(runs, &knob, metric)).collect();
        if !plots.is_empty() {
            blocks.extend([Block::Subheading(key.to_owned()), Block::Plots(plots)]);
        }
    }
    blocks
}

/// The runs' main figures, then whatever differs in how they were made.
fn table(runs: &[Named<'_>]) -> Table {
    let mut table = Table::new(["Run"].into_iter().chain(runs.iter().map(|&(name, _)| name)).map(Column::text));
    let defaults = runs.iter().map(|(_, findings)| Some(findings.defaults())).collect();
    let recommended = runs.iter().map(|(_, findings)| findings.recommended()).collect();
    for (title, points) in [("Defaults", defaults), ("Recommended", recommended)] {
        let points: Vec<Option<&Point>> = points;
        if points.iter().all(Option::is_none) {
            continue;
        }
        for metric in Metric::PLOTTED {
            let cell = |point: &Point| {
                let value = match metric {
                    Metric::PeakRss => point.peak_rss(),
                    _ => metric.median(point.measured().filter_map(|trial| metric.of(trial))),
                };
                or_not_recorded(value, |value| quantity(metric, value))
            };
            let cells = points.iter().map(|point| point.map_or_else(|| "no recommendation".to_owned(), cell));
            table.row(format!("{title}: {}", metric.name()), cells);
        }
    }
    let facts: Vec<_> = runs.iter().map(|(_, findings)| repeat::facts(findings)).collect();
    for (index, (title, first)) in facts.first().into_iter().flatten().enumerate() {
        if *title == "Engine" || facts.iter().any(|facts| facts[index].1 != *first) {
            table.row(*title, facts.iter().map(|facts| facts[index].1.clone()));
        }
    }
    table
}
