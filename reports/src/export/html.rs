//! `report.html`: one page with its styles and plots inside, which loads nothing and runs no script.

use askama::Template;

use crate::document::{Block, Table};
use crate::plot::dark_rules;
use crate::sections::Report;

/// Tells our page from a file of the user's with the same name.
pub(crate) const GENERATOR: &str = r#"<meta name="generator" content="Spillbench">"#;

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    report: &'a Report,
    dark_plots: String,
}

#[derive(Template)]
#[template(path = "table.html")]
struct TableView<'a> {
    table: &'a Table,
}

impl Page<'_> {
    fn table<'a>(&self, table: &'a Table) -> TableView<'a> {
        TableView { table }
    }

    /// What the navigation links to: the runs if there are several, or else the sections.
    fn contents(&self) -> Vec<(usize, &str)> {
        let has_parts = self.report.blocks.iter().any(|block| matches!(block, Block::Part(_)));
        let entries = self.report.blocks.iter().enumerate().filter_map(|(index, block)| match block {
            Block::Part(text) => Some((index, text.as_str())),
            Block::Heading(text) if !has_parts => Some((index, text.as_str())),
            _ => None,
        });
        entries.collect()
    }
}

pub(crate) fn render(report: &Report) -> String {
    Page { report, dark_plots: dark_rules() }.to_string()
}

/// Whether a page of ours shows the plot of that name.
pub(crate) fn shows_plot(page: &str, name: &str) -> bool {
    page.contains(&format!(r#"<figure id="plot-{name}" "#))
}
