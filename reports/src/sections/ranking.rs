//! Tables of points: the finalists, the Pareto front, and all of them.

use super::setting;
use crate::document::{Block, Column, Table};
use crate::findings::{Finalist, Findings, Metric, Point, Standing, pareto_front};
use crate::plot::pareto_plot;
use crate::statistics::{CONFIDENCE, trimmed_mean};
use crate::trial::Role;
use crate::wording::{bytes, change, change_range, count, faster, number, or_not_recorded, plural};

/// A longer table would slow the page, and the CSV file has every trial.
const MOST_ROWS: usize = 500;

pub(super) fn finalists(findings: &Findings<'_>) -> Vec<Block> {
    if findings.confirmation.finalists.is_empty() {
        return Vec::new();
    }
    let mut note = format!("Measured afresh in {}.", plural(findings.rounds(Role::Confirm), "round"));
    if let comparisons @ 1.. = findings.confirmation.comparisons {
        note += " Each gain pairs a point with the defaults round by round.";
        if comparisons > 1 {
            note += &format!(" The intervals are widened so that all {comparisons} hold together with 95% confidence.");
        }
    }
    vec![Block::Paragraph(note), Block::Table(confirm_table(findings, &keys(findings)))]
}

pub(super) fn price(findings: &Findings<'_>) -> Vec<Block> {
    let Some(plot) = pareto_plot(findings).filter(|_| findings.points.len() > 1) else { return Vec::new() };
    let front = pareto_front(&findings.points);
    let mut note = "No other point is both faster and leaner than one on the Pareto front. It is drawn from the \
                    search rounds, so small steps may be noise."
        .to_owned();
    let over = findings.points.iter().filter(|point| point.standing == Standing::OverCap).count();
    if over > 0 {
        note += &format!(" The cap rules out {over} of {}.", plural(findings.points.len(), "point"));
    }
    if let Some(fastest) = front.last().filter(|last| last.point.standing == Standing::OverCap)
        && let Some(fitting) = front.iter().rfind(|step| step.point.standing == Standing::Eligible)
    {
        let (number, peak) = (fastest.point.number, bytes(fastest.peak_rss));
        let lead = faster(fastest.throughput / fitting.throughput);
        note += &format!(" Point {number} needs {peak} and was {lead} than any that fits; raise --max-rss to test it.");
    }
    let points = front.iter().map(|step| step.point).take(MOST_ROWS);
    let table = search_table(findings, points, &keys(findings));
    vec![Block::Paragraph(note), Block::Plots(vec![plot]), Block::Folded("The points on the front".to_owned(), table)]
}

pub(super) fn every_point(findings: &Findings<'_>) -> Vec<Block> {
    let all = plural(findings.points.len(), "point");
    let title = if findings.points.len() > MOST_ROWS { format!("The fastest {MOST_ROWS} of {all}") } else { all };
    let table = search_table(findings, top(findings, MOST_ROWS), &keys(findings));
    let note = "Points are numbered by their median time in the search rounds. results.csv has every trial.";
    vec![Block::Paragraph(note.to_owned()), Block::Folded(title, table)]
}

/// The first `count` points of the search, and the defaults wherever they came.
pub(crate) fn top<'a>(findings: &'a Findings<'_>, count: usize) -> impl Iterator<Item = &'a Point<'a>> {
    findings.points.iter().filter(move |point| point.number <= count || point.is_default)
}

pub(crate) fn keys<'a>(findings: &Findings<'a>) -> Vec<&'a str> {
    findings.distinguishing_keys.iter().copied().collect()
}

/// The recommended point, then the other finalists, fastest first.
pub(crate) fn confirm_table(findings: &Findings<'_>, keys: &[&str]) -> Table {
    let row = |finalist: &Finalist| {
        let point = &findings.points[finalist.point];
        let logs = point.by_round(Role::Confirm, |trial| Metric::Throughput.of(trial)).into_values().map(f64::ln);
        let throughput = measurement(point, trimmed_mean(logs, CONFIDENCE), |mean| number(mean.exp().value));
        let (gain, range) = finalist.gain.map(|gain| (change(gain.value), change_range(gain))).unwrap_or_default();
        (point, [throughput, gain, range])
    };
    let mut finalists: Vec<&Finalist> = findings.confirmation.finalists.iter().collect();
    finalists.sort_by_key(|finalist| Some(finalist.point) != findings.confirmation.recommended);
    table(findings, keys, ["MB/s", "Gain", "95% interval"], finalists.into_iter().map(row))
}

pub(crate) fn search_table<'a>(
    findings: &Findings<'_>,
    points: impl Iterator<Item = &'a Point<'a>>,
    keys: &[&str],
) -> Table {
    let row = |point: &'a Point<'a>| {
        let throughputs = || point.by_round(Role::Search, |trial| Metric::Throughput.of(trial)).into_values();
        let range = throughputs().reduce(f64::min).zip(throughputs().reduce(f64::max));
        let median = measurement(point, point.screened(Metric::Throughput), number);
        (point, [median, range.map(|(low, high)| format!("{} to {}", number(low), number(high))).unwrap_or_default()])
    };
    table(findings, keys, ["Median MB/s", "Range"], points.map(row))
}

/// Each row is a point, its values of `keys`, the figures given with it, its spills and its memory.
fn table<'a, const FIGURES: usize>(
    findings: &Findings<'_>,
    keys: &[&str],
    titles: [&str; FIGURES],
    rows: impl Iterator<Item = (&'a Point<'a>, [String; FIGURES])>,
) -> Table {
    let titles = keys.iter().copied().chain(titles).chain(["Spills", "Peak RSS"]);
    let mut table = Table::new([Column::text("Point")].into_iter().chain(titles.map(Column::figures)));
    for (point, figures) in rows {
        let spills = measurement(point, point.typical(|trial| Metric::Spills.of(trial)), count);
        let memory = measurement(point, point.peak_rss(), bytes);
        let cells = keys.iter().map(|key| setting(point.settings, key)).chain(figures).chain([spills, memory]);
        let recommended = findings.recommended().is_some_and(|best| best.number == point.number);
        table.row(label(findings, point, recommended), cells).emphasised = recommended;
    }
    table
}

/// Blank for a point that never finished a trial: its label says why.
fn measurement<T>(point: &Point<'_>, value: Option<T>, show: impl FnOnce(T) -> String) -> String {
    if point.measured().next().is_some() { or_not_recorded(value, show) } else { String::new() }
}

fn label(findings: &Findings<'_>, point: &Point<'_>, recommended: bool) -> String {
    let marks = [
        (point.is_default, "defaults"),
        (recommended && !point.is_default, "best"),
        (findings.tied().any(|tied| tied.number == point.number), "tied"),
        (point.standing == Standing::Failed, "failed"),
        (point.standing == Standing::OverCap, "over cap"),
        (point.standing == Standing::NotRun, "not run"),
    ];
    let marks: Vec<&str> = marks.into_iter().filter_map(|(applies, mark)| applies.then_some(mark)).collect();
    format!("{} {}", point.number, marks.join(", ")).trim_end().to_owned()
}
