//! Each action gives what iterators give, and does no more work than it says.

use std::{fs, sync::Mutex};

use spillbench_engine::*;

use crate::common::*;

#[test]
fn actions_equal_those_of_iterators() {
    with_and_without_spills(|context| {
        let plain = sorted(sample_pairs(500, 1).into_iter().map(|pair| pair.0));
        let words = context.parallelize(plain.iter().rev().cloned(), 3).sort();
        assert_eq!(words.count().unwrap(), 500);
        assert_eq!(words.first().unwrap().as_ref(), plain.first());
        for count in [0, 1, 300, 500, usize::MAX] {
            assert_eq!(words.take(count).unwrap(), plain[..count.min(500)]);
            assert_eq!(words.top(count).unwrap(), Vec::from_iter(plain.iter().rev().take(count).cloned()));
        }
        assert_eq!(words.reduce(|a, b| a.clone() + b).unwrap(), Some(plain.concat()));
        assert_eq!(words.fold(String::new(), |a, b| a.clone() + b).unwrap(), plain.concat());
        let mut in_order = Vec::new();
        words.try_for_each_in_order(|word| std::io::Write::write_all(&mut in_order, word.as_bytes())).unwrap();
        assert_eq!(in_order, plain.concat().as_bytes());
        let visited = Mutex::new(Vec::new());
        words.for_each(|word| visited.lock().unwrap().push(word.clone())).unwrap();
        assert_eq!(sorted(visited.into_inner().unwrap()), plain);
    });
}

#[test]
fn take_reads_only_the_partitions_and_records_that_it_needs() {
    let context = context(roomy());
    let late = context.parallelize(0..6400, 64).filter(|&n| n >= 350).key_by(|&n| n);
    assert_eq!(late.take(2).unwrap(), [(350, 350), (351, 351)]);
    assert_eq!(context.metrics().input_records, 352);
}

#[test]
fn a_closure_that_stops_reading_early_can_still_emit() {
    let firsts = context(roomy()).parallelize(0..100, 2).distinct().sort().map_partitions(|_, records, out| {
        let mut seen = 0;
        records.for_each_until(|_| {
            seen += 1;
            if seen < 3 { std::ops::ControlFlow::Continue(()) } else { std::ops::ControlFlow::Break(()) }
        });
        out(&seen);
    });
    assert_eq!(firsts.repartition(1).collect().unwrap(), [3, 3]);
}

#[test]
fn for_each_visits_no_record_twice_when_its_task_is_retried() {
    let context = context(Config { max_task_attempts: 3, ..cramped() });
    let (visited, to_fail) = (Mutex::new(Vec::new()), Mutex::new(vec![77, 400]));
    let visit = |&n: &u32| match to_fail.lock().unwrap().extract_if(.., |failing| *failing == n).count() {
        0 => {
            visited.lock().unwrap().push(n);
            Ok(())
        }
        _ => Err("not now"),
    };
    context.parallelize(0..1000, 2).cache().distinct().try_for_each(visit).unwrap();
    assert!(to_fail.into_inner().unwrap().is_empty());
    assert_eq!(sorted(visited.into_inner().unwrap()), Vec::from_iter(0..1000));
}

#[test]
fn saved_text_has_a_file_per_partition_and_reads_back_in_order() {
    with_and_without_spills(|context| {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("new/out");
        context.parallelize_pairs(sample_pairs(500, 1), 2).sort_by_key_with(3).save_as_text_file(&path).unwrap();
        assert_eq!(names_in(&folder.path().join("new")), ["out"]);
        assert_eq!(names_in(&path), ["_SUCCESS", "part-00000", "part-00001", "part-00002"]);
        let lines = sorted(sample_pairs(500, 1)).into_iter().map(|(key, n)| format!("{key}\t{n}"));
        assert_eq!(context.text_file(path).collect().unwrap(), Vec::from_iter(lines));
    });
}

#[test]
fn saving_never_replaces_anything_even_if_it_appears_during_the_job() {
    let folder = tempfile::tempdir().unwrap();
    let (context, path) = (context(roomy()), folder.path().join("out"));
    let rival = path.clone();
    let numbers = context.parallelize([1], 1).filter(move |_| fs::create_dir(&rival).is_ok());
    for _ in 0..2 {
        assert!(matches!(numbers.save_as_text_file(&path), Err(Error::OutputExists(named)) if named == path));
        assert_eq!((names_in(folder.path()), names_in(&path)), (vec!["out".to_owned()], vec![]));
    }
    assert_eq!(context.metrics().input_records, 1);
}

#[test]
fn a_failed_save_leaves_nothing_and_a_retried_one_no_record_twice() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out");
    let save = |max_task_attempts| {
        let numbers = context(Config { max_task_attempts, ..roomy() }).parallelize(0..4, 1);
        let flaky = numbers.map_partitions(|task, records, out| {
            records.for_each(|&n| if (n, task.attempt()) == (2, 0) { task.fail("not now") } else { out(&n) });
        });
        flaky.save_as_text_file(&path)
    };
    assert!(save(1).is_err());
    assert_eq!(names_in(folder.path()), [""; 0]);
    save(2).unwrap();
    assert_eq!(fs::read_to_string(path.join("part-00000")).unwrap(), "0\n1\n2\n3\n");
}
