//! Which knobs moved what, and which did nothing.

use crate::document::Block;
use crate::findings::{Change, Effect, Findings, Knob, Metric, Standing};
use crate::plot::{heat_maps, knob_plot};
use crate::settings::Value;
use crate::wording::{change_range, faster, quantity, series};

/// Pairs grow with the square of this: 4 knobs make 6 maps.
const MOST_MAPPED_KNOBS: usize = 4;

pub(super) fn effects(findings: &Findings<'_>) -> Vec<Block> {
    if findings.knobs.is_empty() {
        return vec![Block::Paragraph("No setting was given more than one value.".to_owned())];
    }
    let note = "The largest effect on throughput comes first. Each figure is a mean over the search rounds and all the \
                other settings, so it can hide an effect that needs two knobs. A trial that stalled counts \
                as merely slow.";
    let mut blocks = vec![Block::Paragraph(note.to_owned())];
    for knob in findings.knobs_by_influence() {
        let sentences = [Some(speed(findings, knob)), edge(findings, knob), side_effects(findings, knob)];
        blocks.push(Block::Subheading(knob.key.to_owned()));
        blocks.push(Block::Paragraph(sentences.into_iter().flatten().collect::<Vec<_>>().join(" ")));
        blocks.push(Block::Plots(
            Metric::PLOTTED.iter().filter_map(|&metric| knob_plot(findings, knob, metric)).collect(),
        ));
    }
    blocks
}

pub(super) fn pairs(findings: &Findings<'_>) -> Vec<Block> {
    let mut knobs = findings.knobs_by_influence();
    knobs.truncate(MOST_MAPPED_KNOBS);
    // In the grid's order, so that a map keeps its file name from run to run.
    knobs.sort_by_key(|knob| findings.run.manifest.grid.get_index_of(knob.key));
    // Spills are the next best thing to map when a run has no timings.
    let mut maps = [Metric::Throughput, Metric::Spills].into_iter().map(|metric| heat_maps(findings, &knobs, metric));
    let Some(maps) = maps.find(|maps| !maps.is_empty()) else { return Vec::new() };
    let mut note = "Each cell is a mean over the other settings, and all maps share one colour scale. Where a map's \
                    rows differ in pattern, one knob's effect depends on the other."
        .to_owned();
    if knobs.len() < findings.knobs.len() {
        note += &format!(" Only the {MOST_MAPPED_KNOBS} knobs with the largest effect are mapped.");
    }
    vec![Block::Paragraph(note), Block::Plots(maps)]
}

fn speed<'a>(findings: &Findings<'a>, knob: &Knob<'a>) -> String {
    let Some(effect) = findings.effect(knob, Metric::Throughput) else {
        return "Throughput was not measured at two of its values with all else equal.".to_owned();
    };
    let (fastest, slowest) = (knob.label(effect.highest.index), knob.label(effect.lowest.index));
    let (lead, range) = (faster(effect.contrast.value), change_range(effect.contrast));
    match effect.change {
        Change::Moved => format!("It moved throughput: {fastest} was {lead} than {slowest} ({range})."),
        Change::Unclear => {
            format!("No clear effect on throughput: the widest gap is {fastest} over {slowest} ({range}).")
        }
        Change::Negligible => "It moved throughput by under 1%.".to_owned(),
        Change::Unchanged => "It left throughput unchanged.".to_owned(),
    }
}

/// Whether a better value may lie outside the range that was tried.
fn edge<'a>(findings: &Findings<'a>, knob: &Knob<'a>) -> Option<String> {
    let fastest =
        findings.effect(knob, Metric::Throughput).filter(|effect| effect.change == Change::Moved)?.highest.index;
    let label = knob.label(fastest);
    let points = || findings.grid_points().filter(|point| knob.index_in(point.settings) == Some(fastest));
    if points().all(|point| point.standing == Standing::OverCap) {
        return Some(format!("But no point with {label} fits the memory cap."));
    }
    let Value::Number(number) = *knob.values[fastest] else { return None };
    Some(match fastest {
        0 if number <= 1 => return None,
        0 => format!("{label} is at the edge of the range: a lower value may be faster still."),
        _ if fastest + 1 == knob.values.len() => {
            format!("{label} is at the edge of the range: a higher value may be faster still.")
        }
        _ => format!("{label} lies inside the range that was tried."),
    })
}

fn side_effects<'a>(findings: &Findings<'a>, knob: &Knob<'a>) -> Option<String> {
    let others = Metric::ALL.into_iter().filter(|&metric| metric != Metric::Throughput);
    let effects: Vec<(Metric, Effect)> =
        others.filter_map(|metric| Some((metric, findings.effect(knob, metric)?))).collect();
    let describe = |&(metric, effect): &(Metric, Effect)| {
        if effect.change != Change::Moved {
            return metric.name().to_owned();
        }
        let mut ends = [effect.lowest, effect.highest];
        ends.sort_by_key(|end| end.index);
        let [from, to] = ends.map(|end| format!("{} at {}", quantity(metric, end.mean), knob.label(end.index)));
        format!("{} ({from}; {to})", metric.name())
    };
    let sentence = |changes: &[Change], opening: &str| {
        let names = series(effects.iter().filter(|(_, effect)| changes.contains(&effect.change)).map(describe));
        (!names.is_empty()).then(|| format!("{opening} {names}."))
    };
    let sentences = [
        sentence(&[Change::Moved], "It moved"),
        sentence(&[Change::Unclear, Change::Negligible], "It had little or no effect on"),
        sentence(&[Change::Unchanged], "It did nothing to"),
    ];
    sentences.into_iter().flatten().reduce(|text, next| format!("{text} {next}"))
}
