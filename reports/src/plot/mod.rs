//! The plots. Each is small enough to read on a phone, and draws nothing that was not recorded.

mod axes;
mod canvas;
mod font;
mod heat_map;
mod knob;
mod pareto;
mod theme;

pub(crate) use canvas::Plot;
pub(crate) use heat_map::heat_maps;
pub(crate) use knob::{comparison_plot, knob_plot};
pub(crate) use pareto::pareto_plot;
pub(crate) use theme::dark_rules;
