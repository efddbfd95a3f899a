//! Shows how far a run of trials has come: a bar on a terminal, a line per round in a log.

use indicatif::ProgressBar;
use spillbench_reports::{Grid, Status, Trial, flags};

use super::grid::varied;
use crate::console;

/// More would bury the rest of the output, and the report lists them all.
const MAX_FAILURES_SHOWN: u32 = 5;

pub struct TrialProgress {
    bar: ProgressBar,
    failures: u32,
}

impl TrialProgress {
    pub fn new(planned: u64, done: u64) -> Self {
        let bar = console::progress_bar(planned, "{pos} of {len} trials").with_position(done);
        // The estimate must see the stored trials before it is reset, or it takes them for very fast ones.
        bar.tick();
        bar.reset_eta();
        Self { bar, failures: 0 }
    }

    pub fn set_planned(&self, planned: u64) {
        self.bar.set_length(planned);
    }

    pub fn start_round(&self, name: String) {
        if self.bar.is_hidden() {
            let (done, planned) = (self.bar.position(), self.bar.length().unwrap_or_default());
            let left = self.bar.eta().as_secs();
            let left = humantime::format_duration(std::time::Duration::from_secs(left.max(1)));
            let estimate = if self.bar.eta().is_zero() { String::new() } else { format!(", about {left} left") };
            console::note(format_args!("{name}: {done} of {planned} trials done{estimate}"));
        }
        self.bar.set_message(name);
    }

    pub fn finish_trial(&mut self, trial: &Trial, grid: &Grid) {
        self.bar.inc(1);
        if trial.status == Status::Ok {
            return;
        }
        self.failures += 1;
        let warning = if self.failures <= MAX_FAILURES_SHOWN {
            let point = varied(grid, &trial.settings);
            let with = if point.is_empty() { String::new() } else { format!(" with {}", flags(&point)) };
            format!("a trial{with} failed: {}", trial.error.as_deref().unwrap_or_default())
        } else if self.failures == MAX_FAILURES_SHOWN + 1 {
            "more trials failed; the report will list them".to_owned()
        } else {
            return;
        };
        self.bar.suspend(|| console::note(format_args!("warning: {warning}")));
    }
}
