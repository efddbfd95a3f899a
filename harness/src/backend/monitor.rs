//! Watches trials' processes from outside: their memory, and the CPU that everything else uses meanwhile.
//!
//! The system's load can be told only over 200 ms or more. A shorter trial leaves its period open, and the next
//! trial's figure covers both.

use std::time::Instant;

use sysinfo::{CpuRefreshKind, Pid, Process, ProcessRefreshKind, ProcessesToUpdate, RefreshKind, System};

/// What was seen of a process.
#[derive(Default)]
pub struct Observed {
    /// The largest sample, so a lower bound on the peak.
    pub rss_bytes: Option<u64>,
    pub other_cpu_cores: Option<f64>,
}

/// Watches one process after another.
#[derive(Default)]
pub struct Monitor {
    period: Option<LoadPeriod>,
}

impl Monitor {
    /// Call it right after the process starts. It gives `None` on a system that sysinfo cannot read.
    pub fn watch(&mut self, pid: u32) -> Option<Watch<'_>> {
        self.period = self.period.take().or_else(LoadPeriod::start);
        Some(Watch { monitor: self, pid: Pid::from_u32(pid), processes: System::new().ok()?, rss_bytes: None })
    }
}

pub struct Watch<'a> {
    monitor: &'a mut Monitor,
    pid: Pid,
    processes: System,
    rss_bytes: Option<u64>,
}

impl Watch<'_> {
    pub fn sample_memory(&mut self) {
        let sample = self.refresh(ProcessRefreshKind::nothing().with_memory()).map(Process::memory);
        self.rss_bytes = self.rss_bytes.max(sample.filter(|&bytes| bytes > 0));
    }

    /// Call it before the process is reaped, while the system still knows its CPU time.
    pub fn finish(mut self) -> Observed {
        Observed { rss_bytes: self.rss_bytes, other_cpu_cores: self.other_cpu_cores() }
    }

    fn other_cpu_cores(&mut self) -> Option<f64> {
        let mut period = self.monitor.period.take()?;
        period.own_millis += self.refresh(ProcessRefreshKind::nothing().with_cpu())?.accumulated_cpu_time();
        if period.started.elapsed() < sysinfo::MINIMUM_CPU_UPDATE_INTERVAL {
            self.monitor.period = Some(period);
            return None;
        }
        Some(period.other_cpu_cores())
    }

    fn refresh(&mut self, what: ProcessRefreshKind) -> Option<&Process> {
        self.processes.refresh_processes_specifics(ProcessesToUpdate::Some(&[self.pid]), true, what.without_tasks());
        self.processes.process(self.pid)
    }
}

struct LoadPeriod {
    /// Apart from the one that reads processes, whose every refresh would restart the period.
    cpus: System,
    started: Instant,
    /// The CPU time of the trials that ended in it.
    own_millis: u64,
}

impl LoadPeriod {
    fn start() -> Option<Self> {
        let usage = RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing().with_usage());
        Some(Self { cpus: System::new_with_specifics(usage).ok()?, started: Instant::now(), own_millis: 0 })
    }

    fn other_cpu_cores(mut self) -> f64 {
        self.cpus.refresh_cpu_usage();
        let busy_cores = f64::from(self.cpus.global_cpu_usage()) / 100.0 * self.cpus.cpus().len() as f64;
        let own_cores = self.own_millis as f64 / 1000.0 / self.started.elapsed().as_secs_f64();
        // Both are counted in clock ticks, so on a quiet machine the difference may fall a little below zero.
        (busy_cores - own_cores).max(0.0)
    }
}
