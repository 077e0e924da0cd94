use infersweep_results::Frontier;
use proptest::prelude::*;

#[test]
fn the_spline_follows_a_parabola_and_never_extrapolates() {
    let curve = |x: f64| 100.0 - x * x;
    let frontier = Frontier::of([2.0, 3.0, 5.0, 6.0].map(|x| (x, curve(x))));
    for x in [2.0, 2.4, 4.0, 5.5, 6.0] {
        assert!((frontier.at(x).unwrap() - curve(x)).abs() < 1e-9, "at {x}");
    }
    assert_eq!((frontier.at(1.9), frontier.at(6.1)), (None, None));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(7), ..ProptestConfig::with_cases(128) })]

    #[test]
    fn a_frontier_is_the_unbeaten_points_and_only_falls(points in prop::collection::btree_set((0..40u8, 0..40u8), 1..25)) {
        let points: Vec<_> = points.into_iter().map(|(x, y)| (f64::from(x), f64::from(y))).collect();
        let beaten = |a: &(f64, f64)| points.iter().any(|b| b != a && b.0 >= a.0 && b.1 >= a.1);
        let unbeaten: Vec<_> = (0..points.len()).filter(|index| !beaten(&points[*index])).collect();
        let frontier = Frontier::of(points.iter().copied());
        prop_assert_eq!(frontier.members(), unbeaten);

        let along: Vec<_> = (0..400).filter_map(|step| frontier.at(f64::from(step) / 10.0)).collect();
        prop_assert!(along.is_sorted_by(|a, b| *a >= b - 1e-9));
    }
}
