use spillbench_reports::*;

use crate::simulated::*;

/// The verdict, and the recommended number of reducers.
fn advice(run: &Run) -> (Verdict, Option<Value>) {
    let findings = Findings::of(run);
    (findings.verdict(), findings.best().map(|best| best["reducers"].clone()))
}

/// 8 reducers are the fastest, and 7 come second.
fn graded(reducers: u64, trial: &mut Trial) {
    trial.seconds = Some(2.0 - 0.15 * reducers as f64);
}

#[test]
fn a_real_gain_is_found_and_lies_in_its_interval() {
    let run = reducer_sweep(graded);
    assert_eq!(advice(&run), (Verdict::Improved, Some(8.into())));
    let findings = Findings::of(&run);
    assert!(findings.gain().unwrap().interval.unwrap().contains(1.85 / 0.8));
    assert!(findings.ties().is_empty());
}

#[test]
fn equally_fast_finalists_are_tied() {
    let run = reducer_sweep(|reducers, trial| trial.seconds = Some(if reducers >= 7 { 0.5 } else { 1.0 }));
    let findings = Findings::of(&run);
    let mut leaders: Vec<_> =
        findings.best().into_iter().chain(findings.ties()).map(|point| &point["reducers"]).collect();
    leaders.sort();
    assert_eq!(leaders, [&7.into(), &8.into()]);
}

#[test]
fn among_tied_winners_the_one_that_changes_least_is_recommended() {
    for seed in 0..20 {
        let manifest = plan([numbers("reducers", [1, 2]), numbers("threads", 1..=5)]);
        let run = sweep(manifest, Noise::normal(seed, 0.005), |trial| {
            trial.seconds = Some(1.0 / get(trial, "reducers") as f64)
        });
        assert_eq!(flags(Findings::of(&run).best().unwrap()), "--reducers 2 --threads 1", "seed {seed}");
    }
}

#[test]
fn a_lead_that_only_the_search_saw_names_no_winner() {
    let run = reducer_sweep(|reducers, trial| {
        if trial.role == Role::Search {
            graded(reducers, trial);
        }
    });
    assert_eq!(advice(&run), (Verdict::Keep, Some(1.into())));
}

#[test]
fn without_confirm_rounds_even_a_large_lead_is_inconclusive() {
    let mut run = reducer_sweep(graded);
    run.trials.retain(|trial| trial.role == Role::Search);
    assert_eq!(advice(&run), (Verdict::Inconclusive, None));
    assert!(terminal_summary(&Findings::of(&run)).contains("--resume"));
}

#[test]
fn a_run_stopped_after_the_defaults_does_not_advise_keeping_them() {
    let mut run = reducer_sweep(graded);
    run.trials.truncate(1);
    assert_eq!(advice(&run), (Verdict::Inconclusive, None));
    assert!(!terminal_summary(&Findings::of(&run)).contains("no others"));
}

#[test]
fn noise_that_could_hide_a_gain_is_inconclusive() {
    let run = sweep(plan([numbers("reducers", 1..=8)]), Noise::normal(1, 0.2), |_| {});
    assert_eq!(advice(&run), (Verdict::Inconclusive, None));
}

#[test]
fn drift_between_rounds_does_not_hide_a_small_gain() {
    let run = reducer_sweep(|reducers, trial| {
        trial.seconds = Some(f64::from(1 + trial.round) * if reducers == 5 { 0.95 } else { 1.0 });
    });
    assert_eq!(advice(&run), (Verdict::Improved, Some(5.into())));
}

#[test]
fn one_stall_does_not_hide_a_gain() {
    let run = reducer_sweep(|reducers, trial| {
        trial.seconds = Some(if reducers != 5 {
            1.0
        } else if trial.round == 1 {
            3.0
        } else {
            0.9
        });
    });
    assert_eq!(advice(&run), (Verdict::Improved, Some(5.into())));
}

#[test]
fn a_fast_point_with_one_bad_trial_is_never_recommended() {
    for status in [Status::Failed, Status::Timeout, Status::Wrong] {
        for role in [Role::Search, Role::Confirm] {
            let run = reducer_sweep(|reducers, trial| {
                graded(reducers, trial);
                if (reducers, trial.role, trial.round) == (8, role, 2) {
                    trial.status = status;
                }
            });
            assert_eq!(advice(&run), (Verdict::Improved, Some(7.into())), "{status:?} in {role:?}");
        }
    }
}

#[test]
fn a_point_that_once_exceeds_the_cap_is_never_recommended() {
    for role in [Role::Search, Role::Confirm] {
        let run = reducer_sweep(|reducers, trial| {
            graded(reducers, trial);
            trial.peak_rss_bytes = Some(CAP + u64::from((reducers, trial.role, trial.round) == (8, role, 2)));
        });
        assert_eq!(advice(&run), (Verdict::Improved, Some(7.into())), "{role:?}");
    }
}

#[test]
fn finalists_that_all_outgrow_the_cap_leave_the_question_open() {
    let run = reducer_sweep(|reducers, trial| {
        graded(reducers, trial);
        trial.peak_rss_bytes = Some(CAP + u64::from(reducers > 1 && trial.role == Role::Confirm));
    });
    assert_eq!(advice(&run), (Verdict::Inconclusive, None));
    assert!(terminal_summary(&Findings::of(&run)).contains("Every finalist failed or went over"));
}

#[test]
fn defaults_that_fail_or_exceed_the_cap_are_replaced_even_by_a_slower_point() {
    let faults: [fn(&mut Trial); 2] =
        [|trial| trial.status = Status::Failed, |trial| trial.peak_rss_bytes = Some(CAP + 1)];
    for fault in faults {
        let run = reducer_sweep(|reducers, trial| {
            trial.seconds = Some(reducers as f64);
            if reducers == 1 {
                fault(trial);
            }
        });
        assert_eq!(advice(&run), (Verdict::Replace, Some(2.into())));
    }
}

#[test]
fn memory_that_was_not_recorded_does_not_fit_a_cap() {
    for peak in [None, Some(0)] {
        let mut run = reducer_sweep(graded);
        run.trials.iter_mut().for_each(|trial| trial.peak_rss_bytes = peak);
        assert_eq!(advice(&run), (Verdict::NothingEligible, None));
        run.manifest.max_rss_bytes = None;
        assert_eq!(advice(&run), (Verdict::Improved, Some(8.into())));
    }
}

#[test]
fn finalists_are_the_defaults_and_the_fastest_whatever_ran_after_the_search() {
    let run = reducer_sweep(|reducers, trial| {
        graded(reducers, trial);
        if trial.role == Role::Confirm {
            trial.status = Status::Failed;
        }
    });
    let reducers: Vec<Value> = finalists(&run, 3).iter().map(|point| point["reducers"].clone()).collect();
    assert_eq!(reducers, [1, 8, 7, 6].map(Value::from));
}

#[test]
fn a_flat_surface_seldom_yields_a_winner() {
    for noise in [Noise::normal, Noise::with_stalls] {
        let flat = |seed| sweep(plan([numbers("reducers", 1..=20)]), noise(seed, 0.03), |_| {});
        let false_wins = (0..1_000).filter(|&seed| advice(&flat(seed)).0 == Verdict::Improved).count();
        println!("false wins: {false_wins}");
        // The intervals are two-sided, so 2.5% may err upwards. The rest allows for the simulation's own error.
        assert!(false_wins <= 35, "{false_wins} of 1,000");
    }
}

#[test]
fn the_gain_of_a_winner_picked_among_equals_is_not_flattered() {
    let covered = (0..1_000).filter(|&seed| {
        let run = sweep(plan([numbers("reducers", 1..=20)]), Noise::normal(seed, 0.03), |trial| {
            trial.seconds = Some(if get(trial, "reducers") == 1 { 1.2 } else { 1.0 });
        });
        Findings::of(&run).gain().unwrap().interval.unwrap().contains(1.2)
    });
    let covered = covered.count();
    println!("winner covered: {covered}");
    assert!(covered >= 950, "{covered} of 1,000");
}
