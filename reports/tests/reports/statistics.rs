//! The expected figures are SciPy 1.17's, from the call above each.

use spillbench_reports::statistics::*;

use crate::simulated::Noise;

const A: [f64; 10] = [1.93, 2.11, 2.05, 1.98, 3.40, 2.02, 1.95, 2.20, 2.07, 2.01];
const B: [f64; 10] = [1.80, 1.85, 1.91, 1.79, 1.88, 1.95, 1.77, 1.93, 2.60, 1.84];

#[track_caller]
fn check(estimate: Option<Estimate>, expected: [f64; 3]) {
    let Estimate { value, interval: Some(Interval { low, high }), .. } = estimate.unwrap() else {
        panic!("no interval")
    };
    let actual = [value, low, high];
    assert!(actual.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-7), "{actual:?} is not {expected:?}");
}

#[test]
fn small_samples_get_students_interval() {
    // ttest_1samp(A[:5], 0).confidence_interval(0.95)
    check(trimmed_mean(A[..5].to_vec(), 0.95), [2.294, 1.52163908, 3.06636092]);
}

#[test]
fn paired_ratios_get_yuens_interval() {
    // exp(ttest_ind(log(A / B), zeros(10), trim=0.1, equal_var=False).confidence_interval(0.99))
    check(paired_ratio(A.into_iter().zip(B), corrected(5)), [1.09475954, 1.03997126, 1.1524342]);
}

#[test]
fn groups_get_welchs_interval() {
    // ttest_ind(A[:4], -B[:6], equal_var=False).confidence_interval(0.95) / 2
    check(mean_of_groups(&[A[..4].to_vec(), B[..6].to_vec()], 0.95), [1.94041667, 1.88153426, 1.99929907]);
}

#[test]
fn no_values_give_no_estimate_and_one_gives_no_interval() {
    assert_eq!((trimmed_mean([], 0.95), mean_of_groups(&[vec![]], 0.95), median([])), (None, None, None));
    let single = Some(Estimate { value: 3.0, interval: None, samples: 1 });
    assert_eq!((trimmed_mean([3.0], 0.95), mean_of_groups(&[vec![3.0]], 0.95)), (single, single));
}

#[test]
fn equal_values_have_an_interval_of_no_width() {
    check(trimmed_mean([0.1; 10], 0.95), [0.1; 3]);
    check(mean_of_groups(&[vec![0.1; 3], vec![0.3; 3]], 0.95), [0.2; 3]);
}

fn coverage(truth: f64, mut estimate: impl FnMut() -> Option<Estimate>) -> f64 {
    (0..10_000).filter(|_| estimate().unwrap().interval.unwrap().contains(truth)).count() as f64 / 10_000.0
}

#[test]
fn ratio_intervals_cover_as_often_as_they_claim() {
    for rounds in [3, 8, 10, 30] {
        for (mut noise, most) in [(Noise::normal(1, 0.03), 0.96), (Noise::with_stalls(2, 0.03), 0.975)] {
            let mut pair = || (1.1 * noise.next().exp(), noise.next().exp());
            let covered = coverage(1.1, || paired_ratio((0..rounds).map(|_| pair()), CONFIDENCE));
            println!("{rounds} rounds: {covered}");
            assert!((0.94..most).contains(&covered), "{rounds} rounds: {covered}");
        }
    }
}

#[test]
fn group_intervals_cover_as_often_as_they_claim_under_unequal_noise() {
    let mut noise = Noise::normal(3, 0.01);
    let mut group = |center: f64| (0..3).map(|_| center + (1.0 + center) * noise.next()).collect();
    let covered = coverage(13.0, || mean_of_groups(&(0..27).map(f64::from).map(&mut group).collect::<Vec<_>>(), 0.95));
    println!("groups: {covered}");
    assert!((0.94..0.97).contains(&covered), "{covered}");
}
