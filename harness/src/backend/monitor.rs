//! Watches a trial's process from outside: its memory, and the CPU that everything else uses meanwhile.

use std::time::Instant;

use sysinfo::{CpuRefreshKind, Pid, Process, ProcessRefreshKind, ProcessesToUpdate, RefreshKind, System};

/// What was seen of a process.
#[derive(Default)]
pub struct Observed {
    /// The largest sample, so a lower bound on the peak.
    pub rss_bytes: Option<u64>,
    pub other_cpu_cores: Option<f64>,
}

pub struct Monitor {
    pid: Pid,
    started: Instant,
    /// Kept apart from `processes`, whose every refresh would restart the period that the load is averaged over.
    cpus: System,
    processes: System,
    rss_bytes: Option<u64>,
}

impl Monitor {
    /// Call it right after the process starts. It gives `None` on a system that sysinfo cannot read.
    pub fn start(pid: u32) -> Option<Self> {
        let usage = RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing().with_usage());
        let (cpus, processes) = (System::new_with_specifics(usage).ok()?, System::new().ok()?);
        Some(Self { pid: Pid::from_u32(pid), started: Instant::now(), cpus, processes, rss_bytes: None })
    }

    pub fn sample_memory(&mut self) {
        let sample = self.refresh(ProcessRefreshKind::nothing().with_memory()).map(Process::memory);
        self.rss_bytes = self.rss_bytes.max(sample.filter(|&bytes| bytes > 0));
    }

    /// Call it before the process is reaped, while the system still knows its CPU time.
    pub fn finish(mut self) -> Observed {
        Observed { rss_bytes: self.rss_bytes, other_cpu_cores: self.other_cpu_cores() }
    }

    fn other_cpu_cores(&mut self) -> Option<f64> {
        let elapsed = Some(self.started.elapsed()).filter(|&time| time >= sysinfo::MINIMUM_CPU_UPDATE_INTERVAL)?;
        self.cpus.refresh_cpu_usage();
        let busy_cores = f64::from(self.cpus.global_cpu_usage()) / 100.0 * self.cpus.cpus().len() as f64;
        let own_millis = self.refresh(ProcessRefreshKind::nothing().with_cpu())?.accumulated_cpu_time();
        // Both are counted in clock ticks, so on a quiet machine the difference may fall a little below zero.
        Some((busy_cores - own_millis as f64 / 1000.0 / elapsed.as_secs_f64()).max(0.0))
    }

    fn refresh(&mut self, what: ProcessRefreshKind) -> Option<&Process> {
        self.processes.refresh_processes_specifics(ProcessesToUpdate::Some(&[self.pid]), true, what.without_tasks());
        self.processes.process(self.pid)
    }
}
