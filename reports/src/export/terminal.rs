//! The summary that a sweep prints.

use textwrap::core::display_width;
use textwrap::{Options, WordSplitter};

use crate::document::{Block, Table, command_lines};
use crate::findings::{Findings, Point};
use crate::sections::ranking::{confirm_table, keys, search_table, top};
use crate::sections::{answer, differences, failures, limits};
use crate::wording::printable;

const WIDTH: usize = 100;
/// How many points to show when none has been confirmed.
const TOP_POINTS: usize = 5;
const MOST_FAILURES: usize = 3;

/// The answer, then the top points and the defaults, for a terminal of 100 columns.
pub fn terminal_summary(findings: &Findings<'_>) -> String {
    let mut parts: Vec<String> = answer::answer(findings).iter().filter_map(block).collect();
    parts.extend(ranking(findings));
    let failures = failures::table(findings, MOST_FAILURES).rows.into_iter().map(|row| {
        let [number, settings, outcome, cause] = &row.cells[..] else { unreachable!("the table has four columns") };
        wrapped(&format!("Point {number} ({settings}) {outcome}: {cause}"), "  ")
    });
    parts.push(failures.collect::<Vec<_>>().join("\n"));
    if limits::was_busy(findings) {
        parts.push(wrapped(&limits::neighbours(findings), ""));
    }
    parts.push(wrapped(&limits::engine(findings), ""));
    parts.retain(|part| !part.is_empty());
    parts.join("\n\n") + "\n"
}

fn block(block: &Block) -> Option<String> {
    match block {
        Block::Lead(text) | Block::Paragraph(text) => Some(wrapped(text, "")),
        Block::Warning(text) => Some(wrapped(&format!("warning: {text}"), "  ")),
        Block::Command(groups) => Some(format!("  {}", command_lines(groups, WIDTH - 2))),
        _ => None,
    }
}

fn ranking(findings: &Findings<'_>) -> Vec<String> {
    let finalists = &findings.confirmation.finalists;
    let confirmed = finalists.len() > 1;
    let points: Vec<&Point> = if confirmed {
        finalists.iter().map(|finalist| &findings.points[finalist.point]).collect()
    } else {
        top(findings, TOP_POINTS).collect()
    };
    let table = |keys: &[&str]| {
        if confirmed { confirm_table(findings, keys) } else { search_table(findings, points.iter().copied(), keys) }
    };
    let mut layouts = [2, 1].into_iter().map(|gap| aligned(&table(&keys(findings)), gap));
    if let Some(fitting) = layouts.find(|text| text.lines().all(|line| display_width(line) <= WIDTH)) {
        return vec![fitting];
    }
    // The settings go below a table that has no room for them.
    let legend =
        points.iter().map(|point| wrapped(&format!("{}: {}", point.number, differences(findings, point)), "  "));
    vec![aligned(&table(&[]), 2), legend.collect::<Vec<_>>().join("\n")]
}

/// Titles take two lines, as `initial_threshold` is far wider than its values.
fn aligned(table: &Table, title_gap: usize) -> String {
    let halves = table.columns.iter().map(|column| column.title.rsplit_once(['_', ' ']).unwrap_or(("", &column.title)));
    let (upper, lower): (Vec<String>, Vec<String>) =
        halves.map(|(upper, lower)| (printable(upper), printable(lower))).unzip();
    let rows = table.rows.iter().map(|row| row.cells.iter().map(|cell| printable(cell)).collect());
    let lines: Vec<Vec<String>> = [upper, lower].into_iter().chain(rows).collect();
    let width = |lines: &[Vec<String>], column: usize| lines.iter().map(|cells| display_width(&cells[column])).max();
    let (titles, body) = lines.split_at(2);
    let with_gap = |column| width(titles, column).map(|w| w + title_gap).max(width(body, column).map(|w| w + 2));
    let mut widths: Vec<usize> = (0..table.columns.len()).filter_map(with_gap).collect();
    // The first column is flush left, and the next one's gap follows it.
    widths[0] = width(&lines, 0).unwrap_or(0);
    let line = |cells: &Vec<String>| {
        let padded = cells.iter().zip(&widths).zip(&table.columns).map(|((cell, width), column)| {
            let padding = " ".repeat(width - display_width(cell));
            if column.holds_figures { format!("{padding}{cell}") } else { format!("{cell}{padding}") }
        });
        padded.collect::<String>().trim_end().to_owned()
    };
    lines.iter().map(line).collect::<Vec<_>>().join("\n")
}

fn wrapped(text: &str, indent: &str) -> String {
    // Breaking at a hyphen would split a flag.
    textwrap::fill(
        &printable(text),
        Options::new(WIDTH).subsequent_indent(indent).word_splitter(WordSplitter::NoHyphenation),
    )
}
