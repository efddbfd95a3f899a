//! Settings, inputs, references and probes that the topics share.

use std::{
    collections::BTreeMap,
    fs,
    path::Path,
    sync::{Arc, Mutex},
};

use proptest::{prelude::*, sample::select, test_runner::RngSeed};
use spillbench_engine::*;
use tempfile::NamedTempFile;

pub fn seeded(cases: u32) -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(2027);
    ProptestConfig { cases, rng_seed, failure_persistence: None, max_shrink_iters: 200, ..ProptestConfig::default() }
}

/// Settings under which small inputs never spill. A task runs once, so that a retry hides no fault.
pub fn roomy() -> Config {
    Config { threads: 2, memory: 64 << 20, max_task_attempts: 1, ..Config::default() }
}

pub fn context(config: Config) -> Context {
    Context::new(config).unwrap()
}

pub fn any_config() -> impl Strategy<Value = Config> {
    let modes = (
        select(&[Combine::Full, Combine::Adaptive]),
        select(&[Compression::None, Compression::Lz4, Compression::Zstd]),
    );
    let sizes = (
        select(&[0, 3000, 40_000, 400_000, 64 << 20]),
        select(&[0, 1, 2000, 30_000, 5 << 20]),
        select(&[7, 100, 1024, 32 << 10, 1 << 20]),
    );
    let force_spill = prop_oneof![4 => Just(None), 1 => (0..4u64).prop_map(Some), 3 => (4..600u64).prop_map(Some)];
    (1..=4usize, modes, sizes, force_spill).prop_map(
        |(threads, (combine, compression), (memory, initial_threshold, file_buffer), force_spill)| Config {
            threads,
            combine,
            compression,
            memory,
            initial_threshold,
            file_buffer,
            force_spill,
            ..roomy()
        },
    )
}

/// The `n`th of a fixed sequence of well-mixed numbers.
pub fn scrambled(n: u64) -> u64 {
    xxhash_rust::xxh3::xxh3_64(&n.to_le_bytes())
}

pub fn file_of(contents: impl AsRef<[u8]>) -> NamedTempFile {
    let file = tempfile::Builder::new().prefix("input").tempfile().unwrap();
    fs::write(&file, contents).unwrap();
    file
}

pub fn names_in(folder: &Path) -> Vec<String> {
    sorted(fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()))
}

pub fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    items.sort();
    items
}

pub fn grouped<K: Ord, V>(pairs: impl IntoIterator<Item = (K, V)>) -> Vec<(K, Vec<V>)> {
    let mut groups = BTreeMap::<K, Vec<V>>::new();
    pairs.into_iter().for_each(|(key, value)| groups.entry(key).or_default().push(value));
    groups.into_iter().collect()
}

pub fn word_counts(lines: &Rdd<str>, reducers: usize) -> PairRdd<str, u64> {
    let words = lines.flat_map(|line, out| split_spaces(line, out));
    words.map_to_pair(|word| (word, 1u64)).reduce_by_key_with(reducers, |a, b| a + b)
}

pub fn by_partition<T: ToOwned<Owned: Send> + ?Sized + 'static>(rdd: &Rdd<T>) -> Vec<Vec<T::Owned>> {
    let gather = |_: &TaskContext, records: Records<T>| {
        let mut all = Vec::new();
        records.for_each(|record| all.push(record.to_owned()));
        all
    };
    rdd.run_job(gather).unwrap()
}

/// What a listener has picked out of a context's events.
pub struct Heard<T>(Arc<Mutex<Vec<T>>>);

impl<T: Send + 'static> Heard<T> {
    pub fn on(context: &Context, pick: impl Fn(&Event) -> Option<T> + Send + Sync + 'static) -> Self {
        let heard = Arc::new(Mutex::new(Vec::new()));
        let listener = heard.clone();
        context.add_listener(move |event: &Event| listener.lock().unwrap().extend(pick(event)));
        Heard(heard)
    }

    pub fn take(&self) -> Vec<T> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

/// Settings under which a few thousand records spill on both sides.
pub fn cramped() -> Config {
    Config { memory: 4000, initial_threshold: 1000, file_buffer: 512, force_spill: Some(50), ..roomy() }
}

/// Runs `check`, which must shuffle, without spills and with them in both combine modes.
pub fn with_and_without_spills(check: impl Fn(&Context)) {
    for config in [roomy(), cramped(), Config { combine: Combine::Full, compression: Compression::Lz4, ..cramped() }] {
        let context = context(config);
        check(&context);
        assert_eq!(context.metrics().spills(Side::Map) > 0, context.config().force_spill.is_some());
        assert_eq!(names_in(context.scratch_folder()), [""; 0]);
    }
}

/// `count` pairs whose values count upwards. A third have the same key, and some keys are long.
pub fn sample_pairs(count: u32, seed: u64) -> Vec<(String, u32)> {
    let key = |n: u32| match scrambled(seed << 32 | u64::from(n)) % 900 {
        ..300 => "hot".to_owned(),
        number => format!("{number}{}", ["", "é", " is more than sixteen bytes"][number as usize % 3]),
    };
    (0..count).map(|n| (key(n), n)).collect()
}

/// The partitions of the map tasks that succeed from now on.
pub fn map_tasks(context: &Context) -> Heard<usize> {
    Heard::on(context, |event| match event {
        Event::TaskEnd { task, metrics, error: None, .. } if metrics.shuffle_records_inserted > 0 => {
            Some(task.partition)
        }
        _ => None,
    })
}

/// Applies `change` to the bytes of a file.
pub fn edit(path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap();
    change(&mut bytes);
    fs::write(path, bytes).unwrap();
}

/// Fails, where `body` would hang the suite.
pub fn within_a_minute(body: impl FnOnce() + Send + 'static) {
    let (sender, done) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        body();
        sender.send(())
    });
    done.recv_timeout(std::time::Duration::from_secs(60)).expect("the test hangs or has panicked");
}
