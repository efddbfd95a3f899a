//! The engine through its public API, against plain references. One binary, to link only once.

mod common;
mod counts;
mod golden;
mod lines;
