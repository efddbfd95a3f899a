//! Counts equal a plain map's, whatever the settings.

use std::collections::HashMap;

use proptest::{prelude::*, sample::select};
use spillbench_engine::*;

use crate::common::*;

/// Lines over a small vocabulary, with lengths around the 16 bytes up to which a key is inline.
fn any_text() -> impl Strategy<Value = String> {
    let word = prop_oneof![
        8 => "[a-cA-C]{0,4}",
        4 => "[a-z]{13,18}",
        2 => "shared-prefix-of-[ab\0]{0,3}",
        3 => "[aÉé中😀\0\t]{1,7}",
        2 => "(Aa|BB){1,9}",
        1 => "[a-z]{100,300}",
    ];
    (prop::collection::vec(word, 1..300), 0..2500u64, 1..20u64).prop_map(|(vocabulary, words, per_line)| {
        let word = |n| vocabulary[scrambled(n) as usize % vocabulary.len()].as_str();
        (0..words).flat_map(|n| [word(n), if scrambled(!n).is_multiple_of(per_line) { "\n" } else { " " }]).collect()
    })
}

/// Java's `split(" ")` on each line, written without the engine's splitter.
fn words_of(text: &str) -> impl Iterator<Item = &str> {
    let has_words = |line: &&str| line.is_empty() || line.contains(|character| character != ' ');
    text.lines().filter(has_words).flat_map(|line| line.trim_end_matches(' ').split(' '))
}

fn counted(words: impl Iterator<Item = impl Into<String>>) -> Vec<(String, u64)> {
    let mut counts = HashMap::new();
    words.for_each(|word| *counts.entry(word.into()).or_default() += 1);
    sorted(counts)
}

fn any_layout() -> impl Strategy<Value = (usize, usize)> {
    (select(&[1, 2, 3, 7, 40]), select(&[1, 2, 3, 8, 31, 201]))
}

proptest! {
    #![proptest_config(seeded(160))]

    #[test]
    fn word_counts_equal_a_hash_maps(config in any_config(), text in any_text(), (maps, reducers) in any_layout()) {
        let (context, file) = (context(config), file_of(&text));
        let counts = word_counts(&context.text_files([&file], maps), reducers).collect()?;
        prop_assert_eq!(sorted(counts), counted(words_of(&text)));
        prop_assert_eq!(names_in(context.scratch_folder()), [""; 0]);
    }
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn computed_keys_are_counted_alike(config in any_config(), text in any_text(), (maps, reducers) in any_layout()) {
        let file = file_of(&text);
        let lowered = context(config)
            .text_files([&file], maps)
            .flat_map_to_pair(|line, out| split_spaces(line, |word| out(word.to_lowercase().as_str(), &1u64)));
        let counts = lowered.reduce_by_key_with(reducers, |a, b| a + b).collect()?;
        prop_assert_eq!(sorted(counts), counted(words_of(&text).map(str::to_lowercase)));
    }

    #[test]
    fn sums_over_integer_keys_equal_a_plain_maps(
        config in any_config(),
        pairs in prop::collection::vec((prop_oneof![-40..40i64, any::<i64>()], any::<i64>()), 0..1500),
        (maps, reducers) in any_layout(),
    ) {
        let rdd = context(config).parallelize_pairs(pairs.clone(), maps);
        let sums = rdd.reduce_by_key_with(reducers, |a, b| a.wrapping_add(*b)).collect()?;
        let plain = grouped(pairs).into_iter().map(|(key, values)| (key, values.into_iter().fold(0, i64::wrapping_add)));
        prop_assert_eq!(sorted(sums), Vec::from_iter(plain));
    }

    #[test]
    fn a_vec_combiner_gathers_every_value_in_order(
        config in any_config(),
        text in any_text(),
        (maps, reducers) in any_layout(),
    ) {
        let pairs: Vec<_> = words_of(&text).map(String::from).zip(0u32..).collect();
        let lists = context(config).parallelize_pairs(pairs.clone(), maps).combine_by_key_with(
            reducers,
            |&at| vec![at],
            |list, &at| list.push(at),
            |list, more| list.extend(more),
        );
        prop_assert_eq!(sorted(lists.collect()?), grouped(pairs));
    }
}

/// Enough records for adaptive mode to stop combining, for tables to outgrow the heap allocator,
/// and for a reducer's buckets to spill.
#[test]
fn counts_hold_as_a_large_input_turns_from_hot_keys_to_distinct_ones_and_back() {
    let word = |n: u64| {
        let number = if (70_000..420_000).contains(&n) { scrambled(n) % 100_000_000 } else { scrambled(n) % 500 };
        format!("{number:x}{}", ["", "", "", "é", "-is-longer-than-sixteen"][number as usize % 5])
    };
    let text: String = (0..460_000).map(|n| word(n) + if n % 12 == 11 { "\n" } else { " " }).collect();
    let (file, expected) = (file_of(&text), counted(words_of(&text)));
    for combine in [Combine::Full, Combine::Adaptive] {
        for (memory, compression) in
            [(64 << 20, Compression::None), (4 << 20, Compression::Lz4), (0, Compression::None)]
        {
            let context = context(Config { combine, memory, compression, initial_threshold: 200_000, ..roomy() });
            let counts = word_counts(&context.text_files([&file], 1), 3).collect().unwrap();
            assert!(sorted(counts) == expected, "{:?}", context.config());
            let metrics = context.metrics();
            assert_eq!(metrics.spills(Side::Map) > 0, memory < 64 << 20, "{:?}", context.config());
            assert_eq!(metrics.shuffle_records_written == expected.len() as u64, combine == Combine::Full);
        }
    }
}

#[test]
fn counters_repeat_exactly_from_run_to_run() {
    let counters = || {
        let context = context(Config { threads: 4, memory: 100_000, initial_threshold: 1000, ..roomy() });
        context.parallelize((0..40_000).map(|n| scrambled(n) % 9000), 7).distinct().sort().count().unwrap();
        let metrics = context.metrics();
        let spills = [Side::Map, Side::Reduce].map(|side| metrics.spills(side));
        (spills, metrics.disk_spilled_bytes, metrics.write_calls, metrics.merge_passes, metrics.peak_tracked_bytes)
    };
    let first = counters();
    assert!(first.0[0] > 0);
    assert_eq!([counters(), counters()], [first; 2]);
}

#[test]
fn the_force_spill_count_fires_after_an_insert_on_the_map_side_and_before_one_on_the_reduce_side() {
    for (records, expected) in [(10, [0, 0]), (11, [1, 0]), (21, [1, 1]), (1000, [90, 90])] {
        let context = context(Config { force_spill: Some(10), combine: Combine::Full, ..roomy() });
        assert_eq!(context.parallelize(0..records, 1).distinct_with(1).count().unwrap(), records);
        assert_eq!([Side::Map, Side::Reduce].map(|side| context.metrics().spills(side)), expected, "{records}");
    }
}

#[test]
fn the_threshold_moves_the_spill_count_and_the_buffer_only_the_write_calls() {
    let run = |initial_threshold, file_buffer| {
        let context = context(Config { memory: 0, initial_threshold, file_buffer, ..roomy() });
        context.parallelize(0..50_000, 1).repartition(2).count().unwrap();
        context.metrics()
    };
    let (base, higher_threshold, larger_buffer) = (run(40_000, 100), run(160_000, 100), run(40_000, 1000));
    assert!(higher_threshold.spills(Side::Map) < base.spills(Side::Map));
    assert_eq!(larger_buffer.spills(Side::Map), base.spills(Side::Map));
    assert!(base.write_calls >= base.disk_spilled_bytes / 100);
    assert!(larger_buffer.write_calls < base.write_calls / 5);
}
