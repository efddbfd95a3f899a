//! Makes the Nth file operation fail, for N = 0, 1, … until a run ends untouched.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
};

use super::{files_in, on_faulty_disk};
use crate::{Combine, Config, Context, Error, Result, lock, split_spaces};

const TEXT: &str = "a b c a\nd a e\nb f a\ng c\n";
const ANSWER: [&str; 7] = ["a\t4 of 4", "b\t2 of 2", "c\t2 of 2", "d\t1 of 1", "e\t1 of 1", "f\t1 of 1", "g\t1 of 1"];

/// Reads, caches, spills on both sides, samples, checkpoints and saves: every use of a file.
fn job(context: &Context, input: &Path, output: &Path) -> Result<()> {
    let words = context.text_files([input], 2).flat_map(|line, out| split_spaces(line, out)).cache();
    let ones = words.map_to_pair(|word| (word, 1u64));
    let both = ones.reduce_by_key_with(2, |a, b| a + b).cogroup(&ones);
    let counts = both.map_values(|both| format!("{} of {}", both.left.to_vec()[0], both.right.len()));
    let sorted = counts.sort_by_key_with(2).checkpoint();
    sorted.first()?;
    sorted.save_as_text_file(output)
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Failing {
    Once,
    FromThenOn,
}

/// Returns how many operations of the kind `action` the job has.
fn fail_each(
    action: &'static str,
    failing: Failing,
    config: &Config,
    job: fn(&Context, &Path, &Path) -> Result<()>,
) -> usize {
    let run = |nth: usize| {
        let (calls, failed) = (AtomicUsize::new(0), Arc::new(Mutex::new(Vec::<PathBuf>::new())));
        let failed_paths = failed.clone();
        let context = on_faulty_disk(config.clone(), move |tried, path| {
            let call = (tried == action).then(|| calls.fetch_add(1, Ordering::Relaxed));
            if call == Some(nth) || (call > Some(nth) && failing == Failing::FromThenOn) {
                lock(&failed_paths).push(path.to_owned());
                return Err(io::ErrorKind::StorageFull.into());
            }
            Ok(())
        });
        let folder = tempfile::tempdir().unwrap();
        let (input, output) = (folder.path().join("input"), folder.path().join("output"));
        fs::write(&input, TEXT).unwrap();
        let (result, failed) = (job(&context, &input, &output), lock(&failed).clone());
        let case = format!("{action} {nth}, {failing:?}, {result:?}");
        assert_eq!(files_in(context.scratch_folder()), [""; 0], "{case}");
        match result {
            Ok(()) => {
                let saved = Context::new(Config::default()).unwrap().text_file(&output).collect();
                assert_eq!(saved.unwrap(), ANSWER, "{case}");
                assert_eq!(files_in(folder.path()), ["input", "output"], "{case}");
                assert!(failed.is_empty() || config.max_task_attempts > 1, "the failure went unnoticed: {case}");
            }
            Err(error) => {
                let Error::Io { path, .. } = error.root_cause() else { panic!("{case}") };
                assert!(failed.contains(path) && error.to_string().contains(path.to_str().unwrap()), "{case}");
                assert_eq!(files_in(folder.path()), ["input"], "{case}");
                // Only the last steps of saving lie outside any task.
                let is_retried = matches!(error, Error::TaskFailed { .. }) && config.max_task_attempts > 1;
                assert!(!is_retried || failing == Failing::FromThenOn, "{case}");
            }
        }
        failed.is_empty()
    };
    (0..).position(run).unwrap()
}

fn fail_everything(failing: Failing, config: Config) {
    let config = Config { memory: 0, file_buffer: 64, force_spill: Some(2), ..config };
    for action in ["open", "read", "write", "flush", "move into place"] {
        assert!(fail_each(action, failing, &config, job) > 10, "{action}");
    }
}

#[test]
fn without_retries_any_one_failure_is_reported_with_its_path_and_leaves_no_file() {
    let config = Config { threads: 1, max_task_attempts: 1, combine: Combine::Full, ..Config::default() };
    fail_everything(Failing::Once, config);
}

#[test]
fn with_retries_any_one_failure_in_a_task_still_gives_the_right_answer() {
    fail_everything(Failing::Once, Config { threads: 2, max_task_attempts: 2, ..Config::default() });
}

#[test]
fn a_disk_that_keeps_failing_is_reported_with_a_path_and_leaves_no_file() {
    fail_everything(Failing::FromThenOn, Config { threads: 2, max_task_attempts: 2, ..Config::default() });
}

/// Has more runs than one merge reads, and a group that is read back from disk.
fn job_with_merge_passes(context: &Context, input: &Path, output: &Path) -> Result<()> {
    let words = context.text_files([input], 1).flat_map(|line, out| split_spaces(line, out));
    let groups = words.map_to_pair(|word| (word, vec![0u8; 70_000])).group_by_key_with(1);
    let counts = groups.map_values(|values| format!("{} of {}", values.to_vec().len(), values.len()));
    counts.sort_by_key_with(1).save_as_text_file(output)?;
    assert!(context.metrics().merge_passes > 10);
    Ok(())
}

#[test]
fn a_failure_in_a_merge_pass_or_a_large_group_is_reported_with_its_path() {
    let config = Config {
        threads: 1,
        memory: 0,
        initial_threshold: 0,
        file_buffer: 128 << 10,
        max_task_attempts: 1,
        ..Config::default()
    };
    for action in ["open", "read", "write", "flush"] {
        assert!(fail_each(action, Failing::Once, &config, job_with_merge_passes) > 10, "{action}");
    }
}

/// Has one map task, whose output is in parts.
fn job_with_parts(context: &Context, input: &Path, output: &Path) -> Result<()> {
    let words = context.text_files([input], 1).flat_map(|line, out| split_spaces(line, out));
    let groups = words.map_to_pair(|word| (word, vec![0u8; 2 << 20])).group_by_key_with(1);
    let counts = groups.map_values(|values| format!("{0} of {0}", values.len()));
    counts.sort_by_key_with(1).save_as_text_file(output)?;
    assert!(context.scratch_folder().join("shuffle_0_0_1.data").exists());
    Ok(())
}

#[test]
fn a_failure_between_the_renames_of_an_outputs_parts_leaves_none_of_them() {
    let config = Config { threads: 1, memory: 12 << 20, max_task_attempts: 1, ..Config::default() };
    assert!(fail_each("move into place", Failing::Once, &config, job_with_parts) >= 7);
}
