//! What is kept between jobs: shuffle outputs, cached partitions and checkpoints.

use spillbench_engine::*;

use crate::common::*;

#[test]
fn shuffle_outputs_are_reused_and_go_with_their_last_rdd_and_the_folder_with_the_context() {
    let context = context(roomy());
    let (maps, scratch) = (map_tasks(&context), context.scratch_folder().to_owned());
    let distinct = context.parallelize(0..100, 3).distinct();
    let child = distinct.map(|n| n + 1);
    distinct.count().unwrap();
    drop(distinct);
    assert_eq!(child.count().unwrap(), 100);
    assert_eq!((sorted(maps.take()), names_in(&scratch).len()), (vec![0, 1, 2], 6));
    drop(child);
    assert_eq!(names_in(&scratch), [""; 0]);
    drop(context);
    assert!(!scratch.exists());
}

#[test]
fn a_cache_is_computed_once_overflows_to_disk_and_gives_its_memory_back() {
    for (memory, overflows) in [(64 << 20, false), (200_000, true), (0, true)] {
        let context = context(Config { memory, threads: 1, compression: Compression::Lz4, ..roomy() });
        let plain = sample_pairs(20_000, 1);
        let pairs = context.parallelize_pairs(plain.clone(), 3);
        let mut descriptions = Vec::new();
        for round in 1..=2 {
            pairs.cache();
            assert!(pairs.collect().unwrap() == plain && pairs.collect().unwrap() == plain);
            assert_eq!(context.metrics().input_records, round * 20_000);
            assert_eq!(!names_in(context.scratch_folder()).is_empty(), overflows);
            descriptions.push(pairs.to_debug_string());
            pairs.unpersist();
            assert_eq!(names_in(context.scratch_folder()), [""; 0]);
        }
        assert_eq!(descriptions[0], descriptions[1]);
        assert_eq!(descriptions[0].contains(" 0 bytes in memory"), memory == 0);
    }
}

#[test]
fn a_partition_that_was_read_only_in_part_is_not_cached() {
    let numbers = context(roomy()).parallelize(0..100, 1).cache();
    assert_eq!(numbers.take(3).unwrap(), [0, 1, 2]);
    numbers.try_for_each(|&n| if n < 50 { Ok(()) } else { Err("enough") }).unwrap_err();
    assert_eq!(numbers.count().unwrap(), 100);
}

#[test]
fn a_checkpoint_is_written_after_the_job_frees_its_parents_and_keeps_the_partitioner() {
    with_and_without_spills(|context| {
        let pairs = context.parallelize_pairs(sample_pairs(2000, 1), 3).sort_by_key().checkpoint();
        assert!(!pairs.is_checkpointed());
        pairs.keys().first().unwrap();
        assert!(pairs.is_checkpointed() && pairs.partitioner().is_some());
        assert!(names_in(context.scratch_folder()).iter().all(|name| name.starts_with("checkpoint")));
        assert_eq!(pairs.to_debug_string().lines().count(), 1);
        let read = context.metrics().input_records;
        assert_eq!(pairs.collect().unwrap(), sorted(sample_pairs(2000, 1)));
        assert_eq!(context.metrics().input_records, read);
    });
}

type Step = fn(&PairRdd<u8, usize>) -> PairRdd<u8, usize>;

/// The test's own thread has the small stack that a caller's may have.
#[test]
fn the_deepest_lineage_runs_and_drops_without_overflowing_a_stack() {
    let steps: [Step; 4] = [
        |pairs| pairs.map_values(|&n| n),
        |pairs| pairs.map_partitions(|_, records, out| records.for_each(out)),
        |pairs| pairs.reduce_by_key_with(1, |a, b| a + b),
        |pairs| pairs.partition_by(Partitioner::custom(1, |_| 0)),
    ];
    for step in steps {
        let source = context(roomy()).parallelize_pairs([(1, 7)], 1).partition_by(1).checkpoint();
        source.count().unwrap();
        let deep = (0..limits::LINEAGE_DEPTH).fold(source, |pairs, _| step(&pairs));
        assert_eq!(deep.job().allow_local().run(|_, records| records.count()).unwrap(), [1]);
        assert_eq!(deep.to_debug_string().lines().count(), limits::LINEAGE_DEPTH + 1);
        let too_deep = (0..50_000).fold(deep, |pairs, _| step(&pairs));
        assert!(matches!(too_deep.count(), Err(Error::Limit(problem)) if problem.contains("checkpoint")));
    }
}

#[test]
fn checkpoints_on_the_way_lift_the_limit_on_depth_even_for_rdds_made_before_they_are_written() {
    let mut numbers = context(roomy()).parallelize([0], 1);
    for round in 1..=5 {
        numbers = (0..999).fold(numbers, |numbers, _| numbers.map(|n| n + 1)).checkpoint().map(|n| n + 1);
        assert_eq!(numbers.collect().unwrap(), [1000 * round]);
    }
}

#[test]
fn a_lineage_of_diamonds_is_planned_without_following_every_path() {
    within_a_minute(|| {
        let source = context(roomy()).parallelize([1, 2], 1);
        let diamonds = (0..60).fold(source, |numbers, _| numbers.union(&numbers).distinct().map(|&n| n));
        assert_eq!(diamonds.to_debug_string().lines().count(), 4 * 60 + 1);
        assert_eq!(sorted(diamonds.collect().unwrap()), [1, 2]);
    });
}
