//! The action whose effects cannot be undone.
//!
//! A later attempt at a task skips as many records as the earlier ones visited. That is only right
//! if they come in the same order, and after a shuffle the order follows from what spilled. Spills
//! repeat as long as tasks get the same memory, which only caching changes.

use std::sync::{Arc, Mutex};

use super::{Lineage, Node, PairRecords};
use crate::{BoxError, Error, Result, TaskContext, lock, memory::Budget};

/// What the attempts at one partition have done so far.
#[derive(Default)]
struct Progress {
    visited: u64,
    budget: Option<Budget>,
    /// A file that could not be read, and whose records are computed again.
    loss: Option<Error>,
}

/// Adds to the progress when it is dropped, even by a panic.
struct Attempt<'a> {
    task: &'a TaskContext,
    progress: &'a Mutex<Progress>,
    to_skip: u64,
    visited: u64,
}

impl<'a> Attempt<'a> {
    fn start(task: &'a TaskContext, rdd: &dyn Lineage, progress: &'a Mutex<Progress>) -> Result<Self> {
        let Progress { visited, budget, loss } = &*lock(progress);
        let has_changed = loss.is_some() || *budget != Some(task.budget());
        if *visited > 0 && has_changed && rdd.follows_a_shuffle() && rdd.context().pool().has_ever_cached() {
            let failure = loss.as_ref().map_or("a failure".to_owned(), |loss| format!("a failure ({loss})"));
            return Err(Error::Invalid(format!(
                "for_each cannot resume after {failure}, as caching may have changed the order of the records"
            )));
        }
        Ok(Attempt { task, progress, to_skip: *visited, visited: 0 })
    }
}

impl Drop for Attempt<'_> {
    fn drop(&mut self) {
        let is_loss = |error: &Error| matches!(error.root_cause(), Error::Io { .. } | Error::Corrupt { .. });
        let mut progress = lock(self.progress);
        progress.visited += self.visited;
        (progress.budget, progress.loss) = (Some(self.task.budget()), self.task.error().filter(is_loss));
    }
}

impl<K: ?Sized + 'static, V: ?Sized + 'static> Node<K, V> {
    #[track_caller]
    pub(super) fn for_each<E: Into<BoxError>>(
        self: &Arc<Self>,
        visit: impl Fn(&K, &V) -> Result<(), E> + Sync,
    ) -> Result<()> {
        let progress: Vec<Mutex<Progress>> = (0..self.partitions()).map(|_| Mutex::default()).collect();
        let run_task = |task: &TaskContext, records: PairRecords<K, V>| {
            task.guard(|| {
                let mut attempt = Attempt::start(task, &**self, &progress[records.partition()])?;
                records.for_each(|key, value| match attempt.to_skip.checked_sub(1) {
                    Some(left) => attempt.to_skip = left,
                    None => visit(key, value).map_or_else(|error| task.fail(error), |()| attempt.visited += 1),
                });
                Ok(())
            });
        };
        self.job("for_each").run(run_task).map(drop)
    }

    #[track_caller]
    pub(super) fn for_each_in_order<E: Into<BoxError>>(
        self: &Arc<Self>,
        visit: impl FnMut(&K, &V) -> Result<(), E> + Send,
    ) -> Result<()> {
        let visit = Mutex::new(visit);
        self.coalesce(1).for_each(|key, value| lock(&visit)(key, value))
    }
}
