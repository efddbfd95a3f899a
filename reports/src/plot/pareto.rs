//! Throughput against peak memory, with the Pareto front and the cap.

use std::collections::BTreeSet;

use super::axes::{Frame, Scale, draw_legend};
use super::canvas::{Align, Plot};
use super::theme::{BLUE, FAINT, GREEN, INK, MUTED, PAPER, RED};
use crate::findings::{Findings, Metric, TradeOff, pareto_front};
use crate::wording::bytes;

const SIZE: (f64, f64) = (480.0, 340.0);

/// `None` unless some point recorded both.
pub(crate) fn pareto_plot(findings: &Findings<'_>) -> Option<Plot> {
    let points: Vec<_> = findings.points.iter().filter_map(TradeOff::of).collect();
    let vertical = Scale::covering(Metric::Throughput, points.iter().map(|point| point.throughput))?;
    let peaks = || points.iter().map(|point| point.peak_rss);
    let cap = findings.run.manifest.max_rss_bytes.map(|cap| cap as f64);
    // A cap far above every point would squeeze them all into one column.
    let drawn_cap = cap.filter(|&cap| peaks().any(|peak| cap < 3.0 * peak));
    let horizontal = Scale::covering(Metric::PeakRss, peaks().chain(drawn_cap))?;

    let subtitle = match (cap, drawn_cap) {
        (Some(cap), None) => format!("MB/s, median of the search rounds; the cap, {}, is far to the right", bytes(cap)),
        _ => "MB/s, median of the search rounds".to_owned(),
    };
    let mut plot = Plot::new("Throughput against peak memory", &subtitle, SIZE);

    let best = findings.recommended().filter(|point| !point.is_default).and_then(TradeOff::of);
    let marked = [(TradeOff::of(findings.defaults()), "defaults", RED), (best, "recommended", GREEN)];
    let mut legend = vec![("Pareto front".to_owned(), BLUE), ("other points".to_owned(), FAINT)];
    legend.extend(marked.iter().filter_map(|&(point, name, colour)| point.map(|_| (name.to_owned(), colour))));
    let top = draw_legend(&mut plot, SIZE.0, &legend);
    let frame = Frame::with_vertical_axis(&mut plot, SIZE, top + 14.0, vertical);
    frame.draw_horizontal_axis(&mut plot, horizontal, "peak RSS (MiB)");
    let place = |point: &TradeOff| (frame.x(horizontal, point.peak_rss), frame.y(vertical, point.throughput));

    if let Some(cap) = drawn_cap {
        let x = frame.x(horizontal, cap);
        for y in (frame.top as u32..frame.bottom as u32 - 4).step_by(8).map(f64::from) {
            plot.line([(x, y), (x, y + 4.0)], 1.0, MUTED);
        }
        let at = (x.clamp(frame.left + 30.0, frame.right - 40.0), frame.top - 9.0);
        plot.text(&format!("cap {}", bytes(cap)), at, Align::Center, INK);
    }
    // Dots that would cover each other are drawn once, which bounds the plot's size on a large grid.
    for (x, y) in points.iter().map(place).map(|(x, y)| (x as u32, y as u32)).collect::<BTreeSet<_>>() {
        plot.dot((x.into(), y.into()), 2.5, FAINT);
    }
    let front: Vec<_> = pareto_front(&findings.points).iter().map(place).collect();
    for pair in front.windows(2) {
        // Steps, since no setting is known to lie on the slope between two points.
        let corner = (pair[1].0, pair[0].1);
        plot.line([pair[0], corner], 1.5, BLUE);
        plot.line([corner, pair[1]], 1.5, BLUE);
    }
    front.into_iter().for_each(|at| plot.dot(at, 3.5, BLUE));
    for (at, colour) in marked.into_iter().filter_map(|(point, _, colour)| Some((place(&point?), colour))) {
        plot.dot(at, 6.5, PAPER);
        plot.dot(at, 5.5, colour);
    }
    Some(plot)
}
