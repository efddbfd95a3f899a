//! Throughput against peak memory.

use super::metric::Metric;
use super::point::{Point, Standing};

#[derive(Debug, Clone, Copy)]
pub(crate) struct TradeOff<'a> {
    pub point: &'a Point<'a>,
    pub peak_rss: f64,
    /// From the search rounds.
    pub throughput: f64,
}

impl<'a> TradeOff<'a> {
    /// `None` for a point that failed, or did not record both figures.
    pub fn of(point: &'a Point<'a>) -> Option<Self> {
        let throughput = point.screened(Metric::Throughput)?;
        (point.standing != Standing::Failed).then_some(Self { point, peak_rss: point.peak_rss()?, throughput })
    }
}

/// The points that no other beats on both counts, the leanest first.
pub(crate) fn pareto_front<'a>(points: &'a [Point<'a>]) -> Vec<TradeOff<'a>> {
    let mut front: Vec<TradeOff> = points.iter().filter_map(TradeOff::of).collect();
    front.sort_by(|a, b| a.peak_rss.total_cmp(&b.peak_rss).then(b.throughput.total_cmp(&a.throughput)));
    front.dedup_by(|next, kept| next.throughput <= kept.throughput);
    front
}
