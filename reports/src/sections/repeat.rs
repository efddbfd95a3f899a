//! How to repeat a run.

use crate::document::{Block, Column, Table};
use crate::findings::Findings;
use crate::settings::flags;
use crate::trial::Role;
use crate::wording::{bytes, or_not_recorded, plural, series};

pub(super) fn recipe(findings: &Findings<'_>) -> Vec<Block> {
    let mut table = Table::new(["What", "Value"].map(Column::text));
    for (title, value) in facts(findings) {
        table.row(title, [value]);
    }
    vec![Block::Command(command(&findings.run.manifest.command)), Block::Table(table)]
}

/// The arguments, quoted for a shell, each flag with its values.
fn command(arguments: &[String]) -> Vec<String> {
    arguments.chunk_by(|_, next| !next.starts_with("--")).map(shell_words::join).collect()
}

pub(super) fn facts(findings: &Findings<'_>) -> Vec<(&'static str, String)> {
    let manifest = &findings.run.manifest;
    let (machine, input) = (&manifest.machine, &manifest.input);
    let text = |value: &Option<String>| or_not_recorded(value.as_ref(), String::clone);
    let size = |value: Option<u64>| or_not_recorded(value, |value| bytes(value as f64));
    let knobs = findings.knobs.iter().map(|knob| format!("{} {}", knob.key, knob.labels().join(" / ")));
    let knobs = knobs.reduce(|all, knob| format!("{all}; {knob}"));
    let versions = series(manifest.versions.iter().map(|(name, version)| format!("{name} {version}")));
    let (search, confirm) = (findings.rounds(Role::Search), findings.rounds(Role::Confirm));
    vec![
        ("Engine", manifest.engine.clone()),
        ("Job", manifest.job.clone()),
        ("Input", input.description.clone()),
        ("Input size", size(input.bytes)),
        ("Input identity", input.identity.clone()),
        ("Seed", manifest.seed.to_string()),
        ("Varied", knobs.unwrap_or_else(|| "nothing".to_owned())),
        ("Defaults", flags(&manifest.defaults)),
        ("Memory cap", manifest.max_rss_bytes.map_or_else(|| "none".to_owned(), |cap| bytes(cap as f64))),
        ("Rounds", format!("{search} search and {confirm} confirm, {}", plural(findings.run.trials.len(), "trial"))),
        ("Versions", text(&Some(versions).filter(|versions| !versions.is_empty()))),
        ("System", text(&machine.os)),
        ("Processor", text(&machine.cpu)),
        ("Cores", or_not_recorded(machine.cores, |cores| cores.to_string())),
        ("Installed memory", size(machine.memory_bytes)),
        ("Scratch file system", text(&machine.scratch_file_system)),
        ("Huge pages", text(&machine.huge_pages)),
    ]
}
