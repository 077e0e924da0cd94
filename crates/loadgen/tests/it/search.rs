//! The search for the highest concurrency that meets the limits.

use infersweep_loadgen::Search;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_search_finds_the_edge_in_few_points(edge in 0..6000_u32, most in 1..5000_u32) {
        let (mut search, mut points) = (Search::up_to(most), 0);
        while let Some(concurrency) = search.next_point() {
            search.record(concurrency, concurrency <= edge);
            points += 1;
        }
        let (best, truth) = (search.best().unwrap_or(0), edge.min(most));
        prop_assert!(best <= truth && truth - best <= truth / 100 && points <= 21);
    }
}
