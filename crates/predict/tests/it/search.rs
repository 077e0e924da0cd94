use std::fmt::Write;

use infersweep_predict::{Effort, Goal, Methods, Outcome, Situation, Skipped, Step};

use crate::spaces::{Searched, Space};

fn live() -> Methods {
    let mut methods = Methods::default();
    (methods.between, methods.probes, methods.confirm) = (true, true, true);
    methods
}

/// Every `every`th candidate of a space.
fn part_of(seed: u64, every: usize) -> Space {
    let mut space = Space::new(seed);
    space.candidates = space.candidates.into_iter().step_by(every).collect();
    space
}

fn found(searched: &Searched) -> f64 {
    searched.search.conclusion().answer[0].figures.throughput
}

/// With `INFERSWEEP_SPACES=DIR`, leaves each space there for `benchmarks/search.py`.
#[test]
#[ignore = "takes a minute"]
fn the_best_of_over_200_set_ups_is_found_for_a_small_part_of_the_grid() {
    for seed in 11..=15 {
        let space = Space::new(seed);
        let grid = space.grid();
        let best = space.best_of(&grid);
        let whole = grid.iter().map(|(.., load)| load).sum::<f64>()
            + space
                .candidates
                .iter()
                .map(|it| it.start_cost())
                .sum::<f64>();
        assert!(
            space.candidates.len() >= 200
                && grid
                    .iter()
                    .any(|(_, outcome, _)| *outcome == Outcome::Crashed)
        );
        let [listed, live] =
            [Methods::default(), live()].map(|methods| space.search(space.goal(), methods, None));
        for searched in [&listed, &live] {
            let (share, cost) = (found(searched) / best, searched.spent / whole);
            println!(
                "space {seed}: {:.1}% of the best for {:.1}% of the grid",
                100.0 * share,
                100.0 * cost
            );
            assert!(share >= 0.98 && cost <= 0.15);
        }

        let Some(folder) = std::env::var_os("INFERSWEEP_SPACES") else {
            continue;
        };
        let mut text = format!("{}\t{}\n", listed.spent, found(&listed));
        for (step, outcome, load) in &grid {
            let candidate = &space.candidates[step.candidate];
            let setup = &candidate.setup;
            let pools = [setup.decode]
                .into_iter()
                .chain(setup.prefill)
                .flat_map(|it| [it.workers, it.width]);
            let axes: Vec<_> = pools
                .map(|it| it.to_string())
                .chain(setup.params.values().cloned())
                .collect();
            writeln!(
                text,
                "{}\t{load}\t{}\t{}\t{}",
                candidate.start_cost(),
                space.worth(outcome),
                step.conc,
                axes.join("\t")
            )
            .unwrap();
        }
        std::fs::write(
            std::path::Path::new(&folder).join(format!("{seed}.tsv")),
            text,
        )
        .unwrap();
    }
}

#[test]
fn the_answer_is_measured_in_full_twice_and_lies_between_the_listed_loads() {
    let space = part_of(2, 13);
    let searched = space.search(space.goal(), live(), None);
    let answer = searched.search.conclusion().answer.remove(0);
    let efforts = |effort| searched.steps.iter().filter(move |it| it.effort == effort);
    assert!(efforts(Effort::Probe).count() > 0);
    assert_eq!(answer.measurements, 2);
    assert!(
        efforts(Effort::Confirm)
            .any(|it| (it.candidate, it.conc) == (answer.candidate, answer.conc))
    );
    let best = space.best_of(&space.grid());
    assert!(answer.figures.throughput > 0.98 * best && answer.figures.interactivity >= space.speed);
    assert!(searched.steps.iter().any(|it| !it.conc.is_power_of_two()));
    assert_eq!(
        space.search(space.goal(), live(), None).steps,
        searched.steps,
        "it is deterministic"
    );
}

#[test]
fn close_loads_are_not_probed_one_after_another() {
    let mut space = part_of(2, 40);
    // With quick starts, nothing presses the search to finish a deployment.
    for candidate in &mut space.candidates {
        candidate.startup = std::time::Duration::from_secs(1);
    }
    let mut probes = space.search(space.goal(), live(), None).steps;
    probes.retain(|it| it.effort == Effort::Probe);
    probes.sort_by_key(|it| (it.candidate, it.conc));
    assert!(probes.len() > 1);
    let are_apart = |a: &Step, b: &Step| a.candidate != b.candidate || 10 * b.conc > 11 * a.conc;
    assert!(probes.is_sorted_by(are_apart), "{probes:?}");
}

#[test]
fn a_doubted_probe_does_not_rule_out_its_point() {
    let mut space = part_of(2, 1000);
    space.candidates[0].concs = vec![4];
    let mut search = space.search(Goal::Frontier, live(), Some(0.0)).search;
    let step = |effort| Step {
        candidate: 0,
        conc: 4,
        effort,
    };
    search.record(step(Effort::Probe), Outcome::Unusable);
    assert_eq!(search.next(&Situation::default()), Some(step(Effort::Full)));
    search.record(step(Effort::Full), Outcome::Unusable);
    assert_eq!(search.next(&Situation::default()), None);
}

#[test]
fn a_budget_ends_the_search_and_the_rest_says_so() {
    let space = part_of(4, 13);
    let free = space.search(Goal::Frontier, Methods::default(), None);
    let limited = space.search(Goal::Frontier, Methods::default(), Some(free.spent / 3.0));
    assert!(
        limited.spent < 1.1 * free.spent / 3.0,
        "{} of {}",
        limited.spent,
        free.spent
    );
    let conclusion = limited.search.conclusion();
    assert!(
        conclusion
            .answer
            .is_sorted_by(|a, b| a.figures.throughput < b.figures.throughput)
            && conclusion.answer.len() > 1
    );
    assert!(
        conclusion
            .skipped
            .iter()
            .flatten()
            .any(|(_, why)| *why == Skipped::Unreached)
    );
}

#[test]
fn crashes_keep_the_search_from_their_like() {
    let space = Space::new(2);
    let mut search = space
        .search(space.goal(), Methods::default(), Some(0.0))
        .search;
    let with = |width, seqs: &str| -> Vec<usize> {
        let is_such = |index: &usize| {
            let setup = &space.candidates[*index].setup;
            setup.decode.width == width && setup.params["seqs"] == seqs
        };
        (0..space.candidates.len()).filter(is_such).collect()
    };
    let crashing = with(1, "512");
    for candidate in [
        crashing[0],
        crashing[5],
        with(8, "512")[0],
        with(1, "32")[0],
    ] {
        let step = Step {
            candidate,
            conc: 8,
            effort: Effort::Full,
        };
        search.record(step, space.take(step).0);
    }
    let skipped = search.conclusion().skipped;
    assert!(
        skipped[crashing[0]]
            .iter()
            .all(|(_, why)| *why == Skipped::Failed)
    );
    let is_feared = |candidate: usize| {
        skipped[candidate]
            .iter()
            .any(|(_, why)| matches!(why, Skipped::LikeCrashed(_)))
    };
    assert!(is_feared(crashing[11]));
    assert!(!is_feared(with(8, "512")[5]) && !is_feared(with(1, "32")[5]));
}

#[test]
fn an_impossible_slo_ends_early_with_no_answer() {
    let mut space = part_of(4, 13);
    space.speed = 1e5;
    let searched = space.search(space.goal(), live(), None);
    let conclusion = searched.search.conclusion();
    assert!(
        conclusion.answer.is_empty() && (1..10).contains(&searched.steps.len()),
        "{:?}",
        searched.steps
    );
    assert!(
        conclusion
            .skipped
            .iter()
            .flatten()
            .any(|(_, why)| *why == Skipped::MissesLimits)
    );
}
