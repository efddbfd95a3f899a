//! Runs one child process to its end, to a time limit, or to Ctrl-C, and leaves none of it behind.
//!
//! The child's standard input stays open for as long as we live. A child that exits when it closes therefore dies
//! with us, even if we are killed with no chance to stop it.

use std::io::{self, Read, Write};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use spillbench_reports::approximate_size;

use super::Outcome;
use super::monitor::{Monitor, Observed, Watch};
use crate::interrupt;

/// How often memory is sampled and Ctrl-C is noticed. The child's end is noticed at once.
const TICK: Duration = Duration::from_millis(50);

/// The most of a child's stderr that goes into a record.
const MAX_CAUSE_CHARS: usize = 2000;

/// Gives `input` to the command. If it succeeds, `on_success` makes the outcome from its stdout.
pub fn run(
    mut command: Command,
    input: &[u8],
    timeout: Duration,
    monitor: &mut Monitor,
    on_success: impl FnOnce(&[u8], Observed) -> Outcome,
) -> Result<Outcome> {
    // In a group of its own the child misses the terminal's Ctrl-C, which would look like a failed trial.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    let started = Instant::now();
    let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = child.with_context(|| format!("cannot start {}", command.get_program().display()))?;
    let pipes = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    let (Some(mut stdin), Some(stdout), Some(stderr)) = pipes else { unreachable!("all three are piped") };

    thread::scope(|scope| {
        // Dropped before the scope waits for the readers, which end only when the child does.
        let mut child = KillOnDrop(child);
        let (sender, stdout_closed) = mpsc::channel();
        scope.spawn(move || sender.send(read_all(stdout)));
        let stderr = scope.spawn(|| read_all(stderr));
        // This fails only if the child has died, and its exit status says more about that.
        let _ = stdin.write_all(input);

        let mut watch = monitor.watch(child.0.id());
        let stdout = loop {
            let received = stdout_closed.recv_timeout(TICK.min(timeout.saturating_sub(started.elapsed())));
            interrupt::check()?;
            match received {
                Err(RecvTimeoutError::Timeout) if started.elapsed() >= timeout => break None,
                Err(RecvTimeoutError::Timeout) => watch.iter_mut().for_each(Watch::sample_memory),
                received => break Some(received??),
            }
        };
        let observed = watch.map(Watch::finish).unwrap_or_default();
        let Some(stdout) = stdout else {
            let limit = humantime::format_duration(timeout);
            return Ok(Outcome::TimedOut(format!("stopped at the --timeout of {limit}{}", memory_seen(&observed))));
        };
        let status = child.0.wait()?;
        let stderr = stderr.join().expect("reading does not panic")?;
        Ok(if status.success() { on_success(&stdout, observed) } else { failure(status, &stderr, &observed) })
    })
}

fn read_all(mut pipe: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    pipe.read_to_end(&mut bytes).map(|_| bytes)
}

fn failure(status: ExitStatus, stderr: &[u8], observed: &Observed) -> Outcome {
    let said = String::from_utf8_lossy(stderr);
    let said: String = said.trim().trim_start_matches("error: ").chars().take(MAX_CAUSE_CHARS).collect();
    // The kernel's out-of-memory killer leaves no message, so the last size is the only clue.
    Outcome::Failed(if said.is_empty() {
        format!("the process ended with {status}{}", memory_seen(observed))
    } else {
        said
    })
}

fn memory_seen(observed: &Observed) -> String {
    observed.rss_bytes.map(|bytes| format!(", having held {}", approximate_size(bytes))).unwrap_or_default()
}

struct KillOnDrop(Child);

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        // Errors here mean that it has gone already.
        if let Ok(None) = self.0.try_wait() {
            #[cfg(unix)]
            let _ = rustix::process::kill_process_group(
                rustix::process::Pid::from_child(&self.0),
                rustix::process::Signal::KILL,
            );
            #[cfg(not(unix))]
            let _ = self.0.kill();
            let _ = self.0.wait();
        }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    fn run_script(script: &str, timeout: Duration) -> (&'static str, String) {
        let mut command = Command::new("sh");
        command.args(["-c", script]);
        let mut printed = String::new();
        let outcome = run(command, b"hello\n", timeout, &mut Monitor::default(), |stdout, _| {
            printed = String::from_utf8(stdout.into()).unwrap();
            Outcome::Failed(String::new())
        });
        match outcome.unwrap() {
            _ if !printed.is_empty() => ("succeeded", printed),
            Outcome::Failed(cause) => ("failed", cause),
            Outcome::TimedOut(cause) => ("timed out", cause),
            Outcome::Finished(_) => unreachable!(),
        }
    }

    #[test]
    fn each_way_to_end_is_told_apart_with_its_cause() {
        let patient = Duration::from_secs(60);
        for (script, timeout, ending, cause) in [
            ("read word; head -c 200000 /dev/zero >&2; echo $word", patient, "succeeded", "hello"),
            ("echo 'error: disk full' >&2; exit 1", patient, "failed", "disk full"),
            ("kill -9 $$", patient, "failed", "the process ended with signal: 9"),
            // The grandchild holds the pipes, so this returns only if the whole group is killed.
            ("sleep 1000 & wait", Duration::from_millis(20), "timed out", "stopped at the --timeout of 20ms"),
        ] {
            let (found_ending, found_cause) = run_script(script, timeout);
            assert!(
                found_ending == ending && found_cause.starts_with(cause),
                "{script}: {found_ending}, {found_cause}"
            );
        }
    }
}
