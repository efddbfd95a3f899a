//! Sizes as Spark writes them: `32k` is 32,768 bytes.

const UNITS: [(char, &str); 5] = [('k', "KiB"), ('m', "MiB"), ('g', "GiB"), ('t', "TiB"), ('p', "PiB")];

/// Why a text is not a size.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum SizeError {
    /// Spark reads a bare number as bytes for one setting and as KiB for the next, so we do not guess.
    #[error("`{0}` has no unit: write {0}b for bytes, {0}k for KiB, {0}m for MiB or {0}g for GiB")]
    NoUnit(String),
    /// Spark refuses fractions too.
    #[error("`{0}` is a fraction: write a whole number of a smaller unit, such as 1536m for 1.5g")]
    Fraction(String),
    /// The size does not fit in 64 bits.
    #[error("`{0}` is too large for a size")]
    TooLarge(String),
    /// Anything else.
    #[error("`{0}` is not a size: write a whole number and one of the units b, k, m, g, t or p, such as 32k")]
    Malformed(String),
}

/// Reads a size in binary units, in any letter case.
///
/// ```
/// use spillbench_reports::parse_size;
/// assert_eq!(parse_size("32k"), Ok(32_768));
/// assert_eq!(parse_size("32KiB"), parse_size("32kb"));
/// assert!(parse_size("32").is_err());
/// ```
pub fn parse_size(text: &str) -> Result<u64, SizeError> {
    let text = text.trim();
    let (digits, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    if digits.is_empty() {
        return Err(SizeError::Malformed(text.into()));
    }
    let scale = scale_of(&unit.trim_start().to_ascii_lowercase()).ok_or_else(|| match unit.chars().next() {
        None => SizeError::NoUnit(text.into()),
        Some('.') => SizeError::Fraction(text.into()),
        Some(_) => SizeError::Malformed(text.into()),
    })?;
    let count = digits.parse::<u64>().ok();
    count.and_then(|count| count.checked_mul(scale)).ok_or_else(|| SizeError::TooLarge(text.into()))
}

fn scale_of(unit: &str) -> Option<u64> {
    if unit == "b" {
        return Some(1);
    }
    let spelled = |letter: char| matches!(unit.strip_prefix(letter), Some("" | "b" | "ib"));
    units().find(|&(_, letter, _)| spelled(letter)).map(|(scale, ..)| scale)
}

/// Each unit's bytes, letter and name, largest first.
fn units() -> impl Iterator<Item = (u64, char, &'static str)> {
    UNITS.into_iter().enumerate().rev().map(|(index, (letter, name))| (1 << (10 * (index + 1)), letter, name))
}

/// Writes a size exactly and always with a unit, so that [`parse_size`] and Spark read it back equal.
///
/// ```
/// use spillbench_reports::format_size;
/// assert_eq!(format_size(32_768), "32k");
/// assert_eq!(format_size(1_000), "1000b");
/// ```
pub fn format_size(bytes: u64) -> String {
    match units().find(|&(scale, ..)| bytes >= scale && bytes.is_multiple_of(scale)) {
        Some((scale, letter, _)) => format!("{}{letter}", bytes / scale),
        None => format!("{bytes}b"),
    }
}

/// Writes a measured size for people to read, rounded: `41.3 MiB`.
pub fn approximate_size(bytes: u64) -> String {
    match units().find(|&(scale, ..)| bytes >= scale) {
        Some((scale, _, name)) => format!("{:.1} {name}", bytes as f64 / scale as f64),
        None => format!("{bytes} B"),
    }
}
