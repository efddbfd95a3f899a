//! Sweeps of made-up jobs whose true speed is known.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use spillbench_reports::*;

pub const MIB: u64 = 1 << 20;
pub const CAP: u64 = 100 * MIB;

/// Seeded noise on a logarithmic scale.
pub struct Noise {
    random: Xoshiro256PlusPlus,
    spread: f64,
    stall_chance: f64,
}

impl Noise {
    pub fn normal(seed: u64, spread: f64) -> Self {
        Self { random: Xoshiro256PlusPlus::seed_from_u64(seed), spread, stall_chance: 0.0 }
    }

    /// A shared machine: now and then a trial takes far longer.
    pub fn with_stalls(seed: u64, spread: f64) -> Self {
        Self { stall_chance: 0.07, ..Self::normal(seed, spread) }
    }

    pub fn next(&mut self) -> f64 {
        let [radius, angle, chance, length] = [(); 4].map(|()| 1.0 - self.random.random::<f64>());
        let normal = (-2.0 * radius.ln()).sqrt() * (std::f64::consts::TAU * angle).cos();
        self.spread * normal + if chance < self.stall_chance { -0.25 * length.ln() } else { 0.0 }
    }
}

/// The value of a numeric setting; 0 for `off`.
pub fn get(trial: &Trial, key: &str) -> u64 {
    if let Value::Number(number) = trial.settings[key] { number } else { 0 }
}

pub fn numbers(key: &str, values: impl IntoIterator<Item = u64>) -> (String, Vec<Value>) {
    (key.to_owned(), values.into_iter().map(Value::from).collect())
}

/// A plan whose defaults are each key's first value.
pub fn plan(grid: impl IntoIterator<Item = (String, Vec<Value>)>) -> Manifest {
    let grid: Grid = grid.into_iter().collect();
    Manifest {
        format_version: FORMAT_VERSION,
        command: ["harness", "sweep", "--workload", "zipf"].map(String::from).into(),
        engine: "native".into(),
        job: "wordcount".into(),
        seed: 1,
        input: Input { identity: "zipf-1".into(), description: "zipf".into(), bytes: Some(100_000_000) },
        defaults: grid.iter().map(|(key, values)| (key.clone(), values[0].clone())).collect(),
        grid,
        max_rss_bytes: Some(CAP),
        rounds: Rounds { search: 3, confirm: 10 },
        ..Manifest::default()
    }
}

/// Runs the plan as a sweep does. `job` edits a trial that takes 1 s and records every field.
pub fn sweep(manifest: Manifest, mut noise: Noise, job: impl Fn(&mut Trial)) -> Run {
    let mut points = vec![Settings::new()];
    for (key, values) in &manifest.grid {
        let with =
            |point: &Settings, value: &Value| point.clone().into_iter().chain([(key.clone(), value.clone())]).collect();
        points = points.iter().flat_map(|point| values.iter().map(|value| with(point, value))).collect();
    }
    if !points.contains(&manifest.defaults) {
        points.push(manifest.defaults.clone());
    }
    let rounds = [(Role::Search, manifest.rounds.search), (Role::Confirm, manifest.rounds.confirm)];
    let mut run = Run { folder: "runs/zipf".into(), manifest, trials: Vec::new(), torn_line: None };
    for (role, rounds) in rounds {
        let visited = if role == Role::Confirm { finalists(&run, 5) } else { points.clone() };
        for (round, settings) in (0..rounds).flat_map(|round| visited.iter().map(move |point| (round, point.clone()))) {
            let mut trial = Trial { round, role, settings, ..complete_trial() };
            job(&mut trial);
            trial.seconds = trial.seconds.map(|seconds| seconds * noise.next().exp());
            trial.mb_per_s = trial.seconds.map(|seconds| 100.0 / seconds);
            run.trials.push(trial);
        }
    }
    run
}

/// A sweep of `reducers` from 1 to 8, with 1% noise.
pub fn reducer_sweep(job: impl Fn(u64, &mut Trial)) -> Run {
    sweep(plan([numbers("reducers", 1..=8)]), Noise::normal(1, 0.01), |trial| job(get(trial, "reducers"), trial))
}

/// The four knobs of the default sweep. Forced spills and few reducers cost time; a high threshold buys speed with
/// memory; the buffer changes only the write calls.
pub fn four_knob_sweep() -> Run {
    let manifest = plan([
        numbers("initial_threshold", [5 * MIB, MIB, 64 * MIB]),
        numbers("file_buffer", [32 << 10, 4 << 10, MIB]),
        ("force_spill".to_owned(), vec![Value::Off, 100_000.into(), 1_000_000.into()]),
        numbers("reducers", [2, 16, 200]),
    ]);
    sweep(manifest, Noise::normal(7, 0.02), |trial| {
        let (threshold, reducers) = (get(trial, "initial_threshold"), get(trial, "reducers"));
        let forced = 20_000_000u64.checked_div(get(trial, "force_spill")).unwrap_or(0);
        let refused = if forced == 0 && threshold < 64 * MIB { 6 } else { 0 };
        let spilled = (forced + 8 * refused) * MIB;
        let reduce_seconds = if reducers == 16 { 0.1 } else { 0.2 + reducers as f64 / 4000.0 };
        trial.seconds = Some(0.5 + reduce_seconds + spilled as f64 / 5e8);
        trial.phase_seconds =
            Some([("map".into(), 1.0 + spilled as f64 / 2.5e8), ("reduce".into(), 2.0 * reduce_seconds)].into());
        trial.map_spills = Some(forced + refused);
        trial.spill_causes = Some([("force_spill".into(), forced), ("memory".into(), refused)].into());
        trial.disk_spilled_bytes = Some(spilled);
        trial.write_calls = Some(reducers + spilled / get(trial, "file_buffer"));
        trial.peak_rss_bytes = Some(40 * MIB + threshold + reducers * 30_000);
    })
}

pub fn complete_trial() -> Trial {
    Trial {
        engine: "native".into(),
        job: "wordcount".into(),
        input: "zipf-1".into(),
        digest: Some("5eed".into()),
        seconds: Some(1.0),
        input_bytes: Some(100_000_000),
        mb_per_s: Some(100.0),
        words: Some(20_000_000),
        distinct_words: Some(900_000),
        map_spills: Some(4),
        reduce_spills: Some(0),
        spill_causes: Some([("memory".into(), 4)].into()),
        merge_passes: Some(1),
        memory_spilled_bytes: Some(64 * MIB),
        disk_spilled_bytes: Some(24 * MIB),
        shuffle_write_bytes: Some(12 * MIB),
        write_calls: Some(1_200),
        peak_rss_bytes: Some(50 * MIB),
        peak_tracked_bytes: Some(16 * MIB),
        phase_seconds: Some([("map".into(), 1.5), ("reduce".into(), 0.5)].into()),
        task_seconds: Some(Percentiles { p50: 0.2, p99: 0.7, max: 0.75 }),
        spill_seconds: Some(Percentiles { p50: 0.01, p99: 0.02, max: 0.03 }),
        largest_reducer_records: Some(500_000),
        other_cpu_cores: Some(0.05),
        ..Trial::default()
    }
}
