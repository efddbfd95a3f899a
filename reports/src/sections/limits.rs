//! What the figures describe, and what may have bent them.

use crate::document::Block;
use crate::findings::{Findings, Point};
use crate::statistics::median;
use crate::wording::{plural, share};

/// Other processes using this many cores begin to take time from a trial on a small machine.
const BUSY_CORES: f64 = 0.25;

pub(super) fn all(findings: &Findings<'_>) -> Vec<Block> {
    let notes = [Some(engine(findings)), Some(scratch(findings)), Some(neighbours(findings)), spread(findings)];
    vec![Block::List(notes.into_iter().flatten().collect())]
}

pub(crate) fn engine(findings: &Findings<'_>) -> String {
    match findings.run.manifest.engine.as_str() {
        "native" => {
            "These figures describe Spillbench's native Rust engine. Its timings are no advice for Spark.".to_owned()
        }
        other => format!("These figures describe the engine “{other}” on this input. Confirm them on your job."),
    }
}

fn scratch(findings: &Findings<'_>) -> String {
    const CACHE: &str = "Spills that stay in the page cache never wait for the disk, so they look cheaper here than in \
                         a job whose shuffle outgrows the machine's memory.";
    match findings.run.manifest.machine.scratch_file_system.as_deref() {
        Some(name @ ("tmpfs" | "ramfs")) => format!(
            "Shuffle files went to {name}, which is memory that peak RSS does not count. Spills look cheaper than on \
             any disk: point --scratch at the one your job uses."
        ),
        Some(name) => format!("Shuffle files went to a file system of type {name}. {CACHE}"),
        None => format!("The scratch file system was not recorded. {CACHE}"),
    }
}

fn loads(findings: &Findings<'_>) -> Vec<f64> {
    let trials = findings.points.iter().flat_map(Point::measured);
    trials.filter_map(|trial| trial.other_cpu_cores).filter(|cores| cores.is_finite()).collect()
}

/// Whether other processes were at work during most trials.
pub(crate) fn was_busy(findings: &Findings<'_>) -> bool {
    median(loads(findings)).is_some_and(|cores| cores >= BUSY_CORES)
}

pub(crate) fn neighbours(findings: &Findings<'_>) -> String {
    let loads = loads(findings);
    let Some(typical) = median(loads.iter().copied()) else {
        return "CPU use by other processes was not recorded.".to_owned();
    };
    let busy = loads.iter().filter(|&&cores| cores >= BUSY_CORES).count();
    let mut text = format!(
        "Other processes used {typical:.2} cores in the median trial, and {BUSY_CORES} or more in {busy} of {}.",
        plural(loads.len(), "trial")
    );
    if was_busy(findings) {
        text += " Shuffled rounds spread that over all points, but throughput is lower and intervals are wider for it.";
    }
    text
}

fn spread(findings: &Findings<'_>) -> Option<String> {
    let step = share(findings.typical_step? - 1.0);
    Some(format!("From one search round to the next, a point's time typically changed by {step}."))
}
