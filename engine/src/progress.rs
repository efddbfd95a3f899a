//! The console progress bar: a listener that draws the running stages on one line.

use std::{
    collections::BTreeMap,
    io::Write,
    sync::Mutex,
    time::{Duration, Instant},
};

use crate::{Event, Listener, lock};

const WIDTH: usize = 79;
const MOST_STAGES: usize = 3;
const REDRAW_EVERY: Duration = Duration::from_millis(100);

/// Draws when a task starts, spills or ends, since a ticking thread would compete with the tasks.
pub(crate) struct ProgressBar<W> {
    /// Stages younger than this stay hidden, so that short jobs do not flicker.
    delay: Duration,
    state: Mutex<State<W>>,
}

struct State<W> {
    out: W,
    stages: BTreeMap<usize, Stage>,
    drawn: Option<Instant>,
}

struct Stage {
    started: Instant,
    done: usize,
    tasks: usize,
}

impl<W> ProgressBar<W> {
    pub fn new(out: W, delay: Duration) -> Self {
        ProgressBar { delay, state: Mutex::new(State { out, stages: BTreeMap::new(), drawn: None }) }
    }
}

impl<W: Write + Send + 'static> Listener for ProgressBar<W> {
    fn on_event(&self, event: &Event<'_>) {
        let state = &mut *lock(&self.state);
        match event {
            Event::StageStart(stage) => {
                state.stages.insert(stage.id, Stage { started: Instant::now(), done: 0, tasks: stage.tasks });
            }
            Event::TaskEnd { task, error: None, .. } => {
                state.stages.entry(task.stage).and_modify(|stage| stage.done += 1);
            }
            Event::StageEnd { stage, .. } => {
                state.stages.remove(&stage.id);
                if state.drawn.take().is_some() {
                    // A closed stderr is no reason to fail a job.
                    let _ = write!(state.out, "\r{:WIDTH$}\r", "");
                }
            }
            _ => {}
        }
        let shown: Vec<_> =
            state.stages.iter().filter(|(_, stage)| stage.started.elapsed() >= self.delay).take(MOST_STAGES).collect();
        if !shown.is_empty() && state.drawn.is_none_or(|drawn| drawn.elapsed() >= REDRAW_EVERY.min(self.delay)) {
            let line: String = shown.iter().map(|(id, stage)| bar(**id, stage, WIDTH / shown.len())).collect();
            let _ = write!(state.out, "\r{line}");
            state.drawn = Some(Instant::now());
        }
    }
}

fn bar(id: usize, stage: &Stage, width: usize) -> String {
    let (head, tail) = (format!("[Stage {id}:"), format!(" {}/{}]", stage.done, stage.tasks));
    let room = width.saturating_sub(head.len() + tail.len());
    format!("{head}{:room$}{tail}", "=".repeat(room * stage.done / stage.tasks.max(1)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Config, Context};

    fn drawn_by_a_job(delay: Duration) -> String {
        let file = tempfile::NamedTempFile::new().unwrap();
        let context = Context::new(Config { threads: 1, ..Config::default() }).unwrap();
        context.add_listener(ProgressBar::new(file.reopen().unwrap(), delay));
        context.parallelize(0..4, 2).count().unwrap();
        std::fs::read_to_string(file.path()).unwrap()
    }

    #[test]
    fn the_bar_fills_as_tasks_end_and_is_wiped_afterwards() {
        let drawn = drawn_by_a_job(Duration::ZERO);
        assert!(drawn.contains(&format!("\r[Stage 0:{}{} 1/2]", "=".repeat(32), " ".repeat(33))), "{drawn:?}");
        assert!(drawn.ends_with(&format!("= 2/2]\r{}\r", " ".repeat(WIDTH))), "{drawn:?}");
    }

    #[test]
    fn a_short_stage_draws_nothing() {
        assert_eq!(drawn_by_a_job(Duration::from_secs(3600)), "");
    }
}
