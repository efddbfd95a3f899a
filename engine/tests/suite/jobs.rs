//! Jobs: their options, retries, events, cancellation, and running side by side.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Barrier, Mutex,
        atomic::{AtomicUsize, Ordering},
        mpsc,
    },
    thread,
};

use spillbench_engine::*;

use crate::common::*;

#[test]
fn results_are_in_the_order_asked_for_and_a_handler_gets_them_as_they_finish() {
    within_a_minute(|| {
        let numbers = context(roomy()).parallelize(0..10, 4);
        assert_eq!(numbers.job().partitions([3, 0, 3]).run(|_, records| records.count()).unwrap(), [3, 2, 3]);
        let (handled, mut order) = (Barrier::new(2), Vec::new());
        let first_waits = |task: &TaskContext, _| _ = (task.partition() == 1).then(|| handled.wait());
        let handler = |partition, ()| {
            order.push(partition);
            (partition == 2).then(|| handled.wait());
        };
        numbers.job().partitions([1, 2]).run_with_handler(first_waits, handler).unwrap();
        assert_eq!(order, [2, 1]);
    });
}

#[test]
fn only_one_partition_without_a_shuffle_runs_on_the_calling_thread() {
    let numbers = context(roomy()).parallelize(0..10, 2);
    let caller = thread::current().id();
    let is_local = |job: JobBuilder<Records<i32>>| job.run(|_, _| thread::current().id()).unwrap().contains(&caller);
    assert!(is_local(numbers.job().partitions([1]).allow_local()));
    assert!(!is_local(numbers.job().partitions([1])));
    assert!(!is_local(numbers.job().allow_local()));
    assert!(!is_local(numbers.repartition(1).job().allow_local()));
}

#[test]
fn a_task_that_keeps_failing_runs_the_set_number_of_times_and_the_error_has_cause_and_call_site() {
    let context = context(Config { max_task_attempts: 3, ..roomy() });
    let (sender, completions) = mpsc::channel();
    let run_task = |task: &TaskContext, _| {
        for callback in ["first", "second"].into_iter().filter(|_| task.partition() == 1) {
            let (sender, attempt) = (sender.clone(), task.attempt());
            task.on_completion(move |error| sender.send(format!("{attempt} {callback} {}", error.unwrap())).unwrap());
        }
        assert!(task.partition() != 1, "no luck");
    };
    let (error, line) = (context.parallelize(0..4, 2).run_job(run_task).unwrap_err().to_string(), line!());
    assert!(error.starts_with(&format!("run_job at {}:{line}:", file!())), "{error}");
    assert!(error.ends_with("failed in stage 0, partition 1, attempt 3: panic: no luck"), "{error}");
    let expected =
        (0..3).flat_map(|attempt| ["second", "first"].map(|name| format!("{attempt} {name} panic: no luck")));
    assert_eq!(Vec::from_iter(completions.try_iter()), Vec::from_iter(expected));
}

#[test]
fn a_map_task_that_fails_after_it_has_spilled_counts_nothing_twice() {
    let context = context(Config { max_task_attempts: 2, ..cramped() });
    let flaky = context.parallelize(0..1000u32, 2).map_partitions(|task, records, out| {
        records.for_each(|n| out(&(n % 10)));
        assert!(task.attempt() > 0);
    });
    assert_eq!(flaky.key_by(|&n| n).count_by_key().unwrap(), (0..10).map(|n| (n, 100)).collect());
    assert_eq!(context.metrics().input_records, 1000);
}

#[test]
fn every_action_and_operator_is_named_with_its_callers_file() {
    let context = context(roomy());
    let jobs =
        Heard::on(&context, |event| if let Event::JobStart(job) = event { Some(job.name.clone()) } else { None });
    let (file, folder) = (file_of("a b"), tempfile::tempdir().unwrap());
    let pairs = word_counts(&context.text_file(&file), 2).sample(1.0, 0).coalesce(1).repartition(2);
    let numbers = pairs.full_outer_join(&pairs).sort_by_key().group_by_key().map(|_, _| 1).distinct().sort();
    let lineage = numbers.union(&numbers).to_debug_string();
    assert!(lineage.lines().all(|line| line.contains("tests/suite/")), "{lineage}");
    assert!(lineage.contains(&format!("text_file {} at", file.path().display())), "{lineage}");

    let _ = (numbers.collect(), numbers.count(), numbers.take(0), pairs.first(), numbers.top(1), pairs.count_by_key());
    let _ = (numbers.reduce(|a, _| *a), numbers.fold(0, |a, _| *a), pairs.for_each(|_, _| ()));
    pairs.save_as_text_file(folder.path().join("out")).unwrap();
    let mut actions: Vec<_> = jobs.take().iter().map(|name| name.split(':').next().unwrap().to_owned()).collect();
    actions.dedup();
    let expected = "collect count take first top count_by_key reduce fold for_each save_as_text_file";
    assert_eq!(actions, Vec::from_iter(expected.split(' ').map(|action| format!("{action} at {}", file!()))));
}

#[test]
fn local_properties_belong_to_their_thread_and_context() {
    let seen = |context: &Context| {
        context.parallelize([0], 1).run_job(|task, _| task.local_property("k").map(String::from)).unwrap().remove(0)
    };
    let (ours, other) = (context(roomy()), context(roomy()));
    ours.set_local_property("k", Some("v"));
    assert_eq!([seen(&ours), seen(&other)], [Some("v".to_owned()), None]);
    assert_eq!(thread::scope(|scope| scope.spawn(|| seen(&ours)).join().unwrap()), None);
    ours.set_local_property("k", None);
    assert_eq!(seen(&ours), None);
}

/// Each event as a bracket, with `!` before an end that has an error.
fn brackets(context: &Context) -> Heard<String> {
    Heard::on(context, |event| {
        let (bracket, error) = match *event {
            Event::JobStart(_) => ("{", None),
            Event::StageStart(_) => ("[", None),
            Event::TaskStart(_) => ("(", None),
            Event::TaskEnd { error, .. } => (")", error),
            Event::StageEnd { error, .. } => ("]", error),
            Event::JobEnd { error, .. } => ("}", error),
            Event::Spill { spill, .. } => return Some(format!("{:?} {}", spill.side, spill.records)),
            _ => return None,
        };
        Some(format!("{}{bracket}", if error.is_some() { "!" } else { "" }))
    })
}

#[test]
fn events_nest_and_every_start_has_its_end() {
    let context = context(Config { threads: 1, force_spill: Some(3), max_task_attempts: 2, ..roomy() });
    let (events, numbers) = (brackets(&context), context.parallelize(0..7, 2).repartition(1));
    numbers.count().unwrap();
    assert_eq!(events.take().concat(), "{[()(Map 4)][()]}");
    numbers.run_job(|task, _| task.fail("no")).unwrap_err();
    assert_eq!(events.take().concat(), "{[(!)(!)!]!}");
}

#[test]
fn a_panic_in_the_result_handler_stops_the_tasks_ends_the_job_and_reaches_the_caller() {
    within_a_minute(|| {
        let context = context(roomy());
        let (events, numbers, both_run) = (brackets(&context), context.parallelize(0..2, 2), Barrier::new(2));
        let run_task = |task: &TaskContext, _| {
            both_run.wait();
            while task.partition() == 1 && !task.has_ended() {
                thread::yield_now();
            }
        };
        let run = || numbers.job().run_with_handler(run_task, |_, ()| panic!("in the handler"));
        assert_eq!(catch_unwind(AssertUnwindSafe(run)).unwrap_err().downcast_ref(), Some(&"in the handler"));
        assert_eq!(events.take().concat(), "{[(()!)!]!}");
        assert_eq!(numbers.count().unwrap(), 2);
    });
}

#[test]
fn the_lineage_is_logged_only_when_the_setting_is_on() {
    for log_lineage in [false, true] {
        let log = file_of("");
        let subscriber = tracing_subscriber::fmt().with_writer(log.reopen().unwrap()).finish();
        let numbers = context(Config { log_lineage, ..roomy() }).parallelize(0..4, 2).distinct();
        // With one subscriber alone, `tracing` lets other tests' threads decide what is enabled.
        let _second = tracing::Dispatch::new(tracing::subscriber::NoSubscriber::new());
        tracing::subscriber::with_default(subscriber, || numbers.count().unwrap());
        let log = std::fs::read_to_string(log).unwrap();
        assert_eq!(log.contains(numbers.to_debug_string().trim_end()), log_lineage, "{log}");
    }
}

#[test]
fn cancelling_stops_a_spilling_job_early_and_leaves_the_context_usable() {
    let context = context(cramped());
    let (canceller, read) = (context.clone(), std::sync::Arc::new(AtomicUsize::new(0)));
    let counter = read.clone();
    let numbers = context.parallelize(0..10_000, 1).filter(move |&n| {
        counter.fetch_add(1, Ordering::Relaxed);
        canceller.cancel_jobs(|job| job.id == 0 && n == 500);
        true
    });
    let distinct = numbers.distinct();
    assert!(matches!(distinct.count(), Err(Error::Cancelled(_))));
    assert_eq!((read.load(Ordering::Relaxed), names_in(context.scratch_folder())), (501, vec![]));
    assert_eq!(distinct.count().unwrap(), 10_000);
}

#[test]
fn a_job_that_waits_for_anothers_slot_stage_or_sample_can_be_cancelled() {
    type Shuffled = fn(&Rdd<i32>) -> Rdd<i32>;
    for shuffled in [Rdd::clone, Rdd::distinct, Rdd::sort] as [Shuffled; 3] {
        within_a_minute(move || {
            let context = context(Config { threads: 1, ..roomy() });
            let ((entering, entered), (release, released)) = (mpsc::channel(), mpsc::channel::<()>());
            let released = Mutex::new(released);
            let blocked = move |_: &i32| entering.send(()).is_ok() && released.lock().unwrap().recv().is_err();
            let numbers = shuffled(&context.parallelize([0], 1).filter(blocked));
            thread::scope(|scope| {
                let holder = scope.spawn(|| numbers.count());
                entered.recv().unwrap();
                let waiter = scope.spawn(|| numbers.count());
                while !waiter.is_finished() {
                    thread::sleep(std::time::Duration::from_millis(20));
                    context.cancel_job(1);
                }
                assert!(matches!(waiter.join().unwrap(), Err(Error::Cancelled(_))));
                drop(release);
                assert_eq!(holder.join().unwrap().unwrap(), 1);
            });
        });
    }
}

#[test]
fn stop_cancels_the_running_job_removes_the_scratch_folder_and_refuses_later_jobs() {
    let context = context(cramped());
    let numbers = context.parallelize(0..1000, 2).distinct().cache();
    assert!(matches!(numbers.for_each(|_| context.stop()), Err(Error::Cancelled(_))));
    assert!(!context.scratch_folder().exists());
    let error = numbers.count().unwrap_err().to_string();
    assert!(error.contains(file!()) && error.ends_with("its context has been stopped"), "{error}");
}

#[test]
fn a_job_inside_a_task_is_refused_where_one_inside_a_handler_runs() {
    within_a_minute(|| {
        let numbers = context(Config { threads: 1, ..roomy() }).parallelize(0..8, 8);
        let inner = numbers.run_job(|_, _| numbers.count()).unwrap().remove(0);
        assert!(inner.unwrap_err().to_string().contains("inside a task"));
        let mut total = 0;
        numbers.job().run_with_handler(|_, _| (), |_, ()| total += numbers.count().unwrap()).unwrap();
        assert_eq!(total, 64);
    });
}

#[test]
fn jobs_from_several_threads_share_the_slots_and_run_a_shuffle_once() {
    within_a_minute(|| {
        let context = context(Config { threads: 3, ..cramped() });
        let changes = Heard::on(&context, |event| match event {
            Event::TaskStart(_) => Some(1),
            Event::TaskEnd { .. } => Some(-1),
            _ => None,
        });
        let shared = context.parallelize((0..3000u64).map(|n| n % 1000), 6).distinct_with(5).cache().checkpoint();
        thread::scope(|scope| {
            for step in 1..=8 {
                let multiples = shared.filter(move |n| n % step == 0).sort();
                scope.spawn(move || {
                    assert!(multiples.collect().unwrap().into_iter().eq((0..1000).step_by(step as usize)))
                });
            }
        });
        assert_eq!(context.metrics().input_records, 3000);
        let mut running = 0;
        for change in changes.take() {
            running += change;
            assert!(running <= 3);
        }
    });
}
