//! The sorter with and without an aggregator and an ordering, on keys whose hashes collide.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use proptest::prelude::*;
use spillbench_engine::*;

use crate::common::*;

/// Lists a key's values. It panics at `u32::MAX`.
struct List;

impl Aggregator<u32> for List {
    type Combiner = Vec<u32>;

    fn create_combiner(&self, value: &u32) -> Vec<u32> {
        assert!(*value != u32::MAX, "a poisoned value");
        vec![*value]
    }

    fn merge_value(&self, list: &mut Vec<u32>, value: &u32) {
        list.extend(self.create_combiner(value));
    }

    fn merge_combiners(&self, list: &mut Vec<u32>, more: &Vec<u32>) {
        list.extend(more);
    }
}

/// The `n`th of the keys of `blocks` blocks, which all have one Java hash.
fn colliding(n: u64, blocks: u32) -> String {
    (0..blocks).map(|at| ["Aa", "BB", "C#"][(n / 3u64.pow(at) % 3) as usize]).collect()
}

/// Thousands of keys on two hashes, one for inline keys and one for long ones, and the extreme hashes.
fn colliding_pairs(count: u32) -> Vec<(String, u32)> {
    let key = |n: u64| match n % 20 {
        0 => "polygenelubricants".to_owned(),
        1 => "polygenelubricantr".to_owned(),
        kind => colliding(n / 20 % 1500, if kind < 10 { 7 } else { 10 }),
    };
    (0..count).map(|n| (key(scrambled(n.into())), n)).collect()
}

/// Every way to end a shuffle, as lists of values, with whether it is ordered and has each key once.
fn every_shuffle(pairs: &PairRdd<String, u32>) -> Vec<(PairRdd<String, Vec<u32>>, bool, bool)> {
    let ways = |is_ordered| {
        let shuffle =
            || if is_ordered { pairs.shuffle(3).ordered_by(KeyOrdering::natural()) } else { pairs.shuffle(3) };
        [
            (shuffle().records().map_values(|n| List.create_combiner(n)), is_ordered, false),
            (
                shuffle()
                    .groups()
                    .map_values(|all| all.to_vec().iter().flat_map(|n| List.create_combiner(n)).collect()),
                is_ordered,
                true,
            ),
            (shuffle().combine(List), is_ordered, true),
            (shuffle().combine_on_reduce_side(List), is_ordered, true),
        ]
    };
    [false, true].into_iter().flat_map(ways).collect()
}

fn check_every_shuffle(context: &Context, plain: &[(String, u32)]) {
    for (lists, is_ordered, is_by_key) in every_shuffle(&context.parallelize_pairs(plain.to_vec(), 2)) {
        let partitions = by_partition(&lists.map(|key, list| (key.clone(), list.clone())));
        for (at, partition) in partitions.iter().enumerate() {
            assert!(partition.iter().all(|(key, _)| key.partition_hash().rem_euclid(3) == at as i32));
            assert!(!is_ordered || partition.is_sorted_by_key(|(key, _)| key));
        }
        let (lists, expected) = (partitions.concat(), grouped(plain.to_vec()));
        assert_eq!(lists.len(), if is_by_key { expected.len() } else { plain.len() });
        assert!(grouped(lists).into_iter().map(|(key, lists)| (key, lists.concat())).eq(expected));
        let names = names_in(context.scratch_folder());
        assert_eq!(
            Vec::from_iter(names.iter().map(|name| &name[10..])),
            ["0_0.data", "0_0.index", "1_0.data", "1_0.index"]
        );
    }
}

#[test]
fn colliding_keys_stay_apart_with_and_without_aggregator_and_ordering() {
    let plain = colliding_pairs(4000);
    let hashes = grouped(plain.iter().map(|(key, _)| (key.partition_hash(), ())));
    assert_eq!((hashes.len(), hashes[0].0, hashes[3].0), (4, i32::MIN, i32::MAX));
    with_and_without_spills(|context| check_every_shuffle(context, &plain));
}

#[test]
fn empty_and_sparse_input_is_shuffled_in_every_way() {
    (0..3).for_each(|count| check_every_shuffle(&context(cramped()), &colliding_pairs(count)));
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn every_way_to_shuffle_is_right_under_any_settings(config in any_config(), count in 0..700u32, seed in 0..9u64) {
        check_every_shuffle(&context(config), &sample_pairs(count, seed));
    }
}

#[test]
fn a_panic_or_an_error_on_either_side_leaves_no_temporary_file() {
    let context = context(cramped());
    let mut plain = colliding_pairs(1000);
    plain[900].1 = u32::MAX;
    let poisoned = context.parallelize_pairs(plain, 1);
    let refused = poisoned.try_flat_map_to_pair(|key, &n, out| i32::try_from(n).map(|_| out(key, &n)));
    let spills = Heard::on(&context, |event| matches!(event, Event::Spill { .. }).then_some(()));
    for (pairs, ending) in [(poisoned, "a poisoned value"), (refused, "conversion attempted")] {
        for (lists, ..) in every_shuffle(&pairs) {
            let error = lists.count().unwrap_err();
            assert!(error.to_string().ends_with(ending), "{error}");
            assert!(!spills.take().is_empty());
            let names = names_in(context.scratch_folder());
            assert!(names.iter().all(|name| name.ends_with(".data") || name.ends_with(".index")), "{names:?}");
        }
    }
    assert_eq!(names_in(context.scratch_folder()), [""; 0]);
}

#[test]
fn keys_with_one_java_hash_cost_no_more_comparisons_or_rewrites_than_others() {
    const KEYS: u64 = 20_000;
    let work = |key: fn(u64) -> String| {
        let context = context(Config { memory: 0, initial_threshold: 100_000, ..roomy() });
        let comparisons = Arc::new(AtomicU64::new(0));
        let counter = comparisons.clone();
        let ordering = KeyOrdering::by(move |a: &String, b| {
            counter.fetch_add(1, Ordering::Relaxed);
            a.cmp(b)
        });
        let pairs = context.parallelize_pairs((0..KEYS).map(|n| (key(n), 1)), 2);
        assert_eq!(pairs.shuffle(1).ordered_by(ordering.clone()).combine(List).count().unwrap(), KEYS);
        assert_eq!(pairs.sort_by_key_ordering(ordering, 2).count().unwrap(), KEYS);
        assert_eq!(pairs.group_by_key_with(1).count().unwrap(), KEYS);
        [comparisons.load(Ordering::Relaxed), context.metrics().disk_spilled_bytes, context.metrics().write_calls]
    };
    let (crafted, ordinary) = (work(|n| colliding(n, 10)), work(|n| format!("{:020}", scrambled(n))));
    assert!(
        crafted.iter().zip(ordinary).all(|(&crafted, ordinary)| crafted < 2 * ordinary),
        "{crafted:?} {ordinary:?}"
    );
    assert!(crafted[0] < 4 * KEYS * u64::from(KEYS.ilog2()), "{crafted:?}");
}

#[test]
fn records_larger_than_a_block_and_the_budget_are_shuffled_whole() {
    let lengths = [15, 16, 127, 128, 16 << 10, 32 << 10, (64 << 10) + 1, 300_000];
    let plain: Vec<_> = (0..120).map(|n| (["k", "l"][n / 8 % 2].repeat(lengths[n % 8]), n as u32)).collect();
    with_and_without_spills(|context| check_every_shuffle(context, &plain));
}
