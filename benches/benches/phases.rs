//! The steps of a wordcount, one at a time. Each runs the whole job on one thread and reports the
//! time that the engine itself counted for one phase.

use std::{hint::black_box, num::NonZeroUsize, path::Path, time::Duration};

use criterion::{Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use spillbench_engine::{Combine, Config, Context, Phase, split_spaces};
use spillbench_workloads::Corpus;

const SIZE: u64 = 16 << 20;

fn time_in(phase: Phase, path: &Path, force_spill: Option<u64>, reducers: usize) -> Duration {
    let context =
        Context::new(Config { threads: 1, combine: Combine::Full, force_spill, ..Config::default() }).unwrap();
    let words = context.text_file(path).flat_map(|line, out| split_spaces(line, out));
    black_box(words.map_to_pair(|word| (word, 1u64)).reduce_by_key_with(reducers, |a, b| a + b).count().unwrap());
    context.metrics().time_in(phase)
}

fn phases(criterion: &mut Criterion) {
    for (name, vocabulary, skew) in [("zipf", 1_000_000, 1.0), ("uniform", 10_000_000, 0.0)] {
        let file = tempfile::NamedTempFile::with_prefix(name).unwrap();
        Corpus { size: SIZE, vocabulary, skew, seed: 1 }.write(&file, NonZeroUsize::MIN, &|_| Ok(())).unwrap();
        let text = std::fs::read_to_string(&file).unwrap();
        let lines: Vec<_> = text.lines().collect();

        let mut group = criterion.benchmark_group(name);
        group.throughput(Throughput::Bytes(SIZE)).sampling_mode(SamplingMode::Flat).sample_size(10);
        group.warm_up_time(Duration::from_millis(300)).measurement_time(Duration::from_secs(1));
        group.bench_function("split", |bencher| {
            bencher.iter(|| lines.iter().for_each(|line| split_spaces(line, |word| _ = black_box(word))));
        });
        for (step, phase, force_spill, reducers) in [
            ("insert", Phase::Compute, None, 4),
            ("spill", Phase::Spill, Some(50_000), 4),
            ("merge", Phase::Merge, Some(50_000), 4),
            ("write and index", Phase::Write, None, 4),
            ("find through the index", Phase::Fetch, None, 2_000),
            ("reduce", Phase::Reduce, None, 4),
        ] {
            group.bench_function(step, |bencher| {
                bencher.iter_custom(|runs| (0..runs).map(|_| time_in(phase, file.path(), force_spill, reducers)).sum());
            });
        }
    }
}

criterion_group!(benches, phases);
criterion_main!(benches);
