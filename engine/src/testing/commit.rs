//! Two attempts at one map task commit one output.

use std::{
    fs, io,
    panic::Location,
    sync::{
        Arc, Barrier,
        atomic::{AtomicU64, Ordering},
    },
};

use super::{files_in, on_faulty_disk};
use crate::{Config, Context, Rdd, Result, rdd::Dependency, scheduler::Job};

const OUTPUT: [&str; 2] = ["shuffle_0_0_0.data", "shuffle_0_0_0.index"];

fn config() -> Config {
    Config { threads: 2, max_task_attempts: 1, ..Config::default() }
}

/// A shuffle whose one map task writes the number n, n times, on its nth attempt.
fn different_each_time(context: &Context) -> Rdd<u64> {
    let attempts = AtomicU64::new(1);
    let emit = move |(): &(), out: &mut dyn FnMut(&u64)| {
        let attempt = attempts.fetch_add(1, Ordering::Relaxed);
        (0..attempt).for_each(|_| out(&attempt));
    };
    context.parallelize([()], 1).flat_map(emit).repartition(2)
}

/// Runs the map task `at_once` times, as the scheduler never would. Returns the bytes that they report.
fn attempt(shuffled: &Rdd<u64>, at_once: usize) -> Result<u64> {
    let context = shuffled.context();
    let [Dependency::Shuffle(shuffle)] = &shuffled.lineage().dependencies()[..] else { panic!("not a shuffle") };
    let job = Job::start(context, Location::caller().to_string(), false)?;
    let (write, before) = (shuffle.prepare(&job)?, context.metrics().shuffle_write_bytes);
    context.parallelize([(); 0], at_once).run_job(|task, _| task.guard(|| write(task, 0)))?;
    Ok(context.metrics().shuffle_write_bytes - before)
}

#[test]
fn the_first_attempt_wins_until_its_data_file_is_gone() {
    let context = Context::new(config()).unwrap();
    let shuffled = different_each_time(&context);
    let bytes = attempt(&shuffled, 1).unwrap();
    assert_eq!(attempt(&shuffled, 1).unwrap(), bytes);
    assert_eq!(shuffled.collect().unwrap(), [1]);
    assert_eq!(files_in(context.scratch_folder()), OUTPUT);

    fs::remove_file(context.scratch_folder().join(OUTPUT[0])).unwrap();
    assert!(attempt(&shuffled, 1).unwrap() > bytes);
    assert_eq!(shuffled.collect().unwrap(), [3, 3, 3]);
    assert_eq!(files_in(context.scratch_folder()), OUTPUT);
}

#[test]
fn of_two_attempts_that_race_one_is_committed_whole() {
    for _ in 0..50 {
        let about_to_commit = Barrier::new(2);
        let context = on_faulty_disk(config(), move |action, path| {
            if action == "open" && path.to_string_lossy().contains(".index.") {
                about_to_commit.wait();
            }
            Ok(())
        });
        let shuffled = different_each_time(&context);
        let bytes = attempt(&shuffled, 2).unwrap();
        assert!(matches!(shuffled.collect().unwrap()[..], [1] | [2, 2]));
        assert_eq!(files_in(context.scratch_folder()), OUTPUT);
        assert_eq!(bytes, 2 * context.scratch_folder().join(OUTPUT[0]).metadata().unwrap().len());
    }
}

#[test]
fn an_attempt_that_stops_between_its_two_renames_commits_nothing() {
    let renames = Arc::new(AtomicU64::new(0));
    let context = on_faulty_disk(config(), move |action, _| {
        let is_second = action == "move into place" && renames.fetch_add(1, Ordering::Relaxed) == 1;
        if is_second { Err(io::ErrorKind::StorageFull.into()) } else { Ok(()) }
    });
    let shuffled = different_each_time(&context);
    attempt(&shuffled, 1).unwrap_err();
    assert_eq!(files_in(context.scratch_folder()), [""; 0]);

    // What a stop without any cleanup would have left.
    fs::write(context.scratch_folder().join(OUTPUT[1]), [0; 24]).unwrap();
    assert_eq!(shuffled.collect().unwrap(), [2, 2]);
    assert_eq!(files_in(context.scratch_folder()), OUTPUT);
}
