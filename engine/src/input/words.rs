//! Splitting a line into words.

use crate::raw;

/// Splits as Java's `split(" ")` does, so that word counts equal Spark's.
///
/// Only U+0020 separates. Leading and repeated spaces give empty words, and trailing spaces do not.
/// An empty line is one empty word.
///
/// ```
/// let mut words = Vec::new();
/// spillbench_engine::split_spaces(" to  be\tor ", |word| words.push(word));
/// assert_eq!(words, ["", "to", "", "be\tor"]);
/// ```
#[inline(always)]
pub fn split_spaces<'a>(line: &'a str, mut out: impl FnMut(&'a str)) {
    let mut end = line.len();
    while end > 0 && line.as_bytes()[end - 1] == b' ' {
        end -= 1;
    }
    if end > 0 || line.is_empty() {
        let last = raw::split_ascii(&line[..end], [b' '], |word, _| out(word));
        out(last);
    }
}
