//! The embedded font, which measures every plot's text and draws it in PNG files.
//!
//! DejaVu Sans is wider than most fonts, so a layout that fits it also fits the one that a browser picks for an SVG.

use std::sync::LazyLock;

use ab_glyph::{Font, FontRef, Glyph, ScaleFont};

use crate::wording::shortened;

static FONT: LazyLock<FontRef<'static>> =
    LazyLock::new(|| FontRef::try_from_slice(dejavu::sans::regular()).expect("the embedded font is valid"));

/// The glyphs of one line that starts at the origin, and its width. `size` is the em, as in CSS.
fn lay_out(text: &str, size: f64) -> (Vec<Glyph>, f64) {
    let ems_per_line = FONT.height_unscaled() / FONT.units_per_em().expect("the embedded font has an em");
    let font = FONT.as_scaled(size as f32 * ems_per_line);
    let (mut glyphs, mut pen) = (Vec::<Glyph>::new(), 0.0);
    for mut glyph in text.chars().map(|letter| font.scaled_glyph(letter)) {
        pen += glyphs.last().map_or(0.0, |previous| font.kern(previous.id, glyph.id));
        glyph.position.x = pen;
        pen += font.h_advance(glyph.id);
        glyphs.push(glyph);
    }
    (glyphs, pen.into())
}

pub(super) fn text_width(text: &str, size: f64) -> f64 {
    lay_out(text, size).1
}

/// The text, shortened until it is no wider than `room`.
pub(super) fn fitted(text: &str, size: f64, room: f64) -> String {
    // No plot has room for more letters than this.
    let longest = text.chars().count().min(120);
    let mut attempts = (1..=longest).rev().map(|limit| shortened(text, limit));
    attempts.find(|attempt| text_width(attempt, size) <= room).unwrap_or_default()
}

/// Each inked pixel, from the start of the baseline, with how much of it is covered.
///
/// plotters can draw bitmap text itself, but it drops each glyph's left bearing, which runs letters together.
pub(super) fn inked_pixels(text: &str, size: f64) -> Vec<((i32, i32), f64)> {
    let mut pixels = Vec::new();
    for outline in lay_out(text, size).0.into_iter().filter_map(|glyph| FONT.outline_glyph(glyph)) {
        let corner = outline.px_bounds().min;
        outline
            .draw(|x, y, cover| pixels.push(((corner.x as i32 + x as i32, corner.y as i32 + y as i32), cover.into())));
    }
    pixels
}
