use infersweep_config_model::SearchEntry;

use crate::{About, Case, Context, Finding, Findings, Kind};

pub(crate) const ABOUT: About = About::error(
    "concurrency-mismatch",
    Kind::Policy,
    "The entry has a concurrency that its recipe's `benchmark.concurrencies` lacks.

srt-slurm measures the recipe's points and infersweep the entry's, so the two would publish different
curves. Points that only the recipe has are a warning.",
);

pub(super) fn check(_: &Context, case: &Case, out: &mut Findings) {
    let Some(recipe) = &case.recipe else { return };
    let theirs = &recipe.benchmark.concurrencies;
    if theirs.is_empty() || case.job().is_eval_only() {
        return;
    }
    let ours = case.entry.concurrencies.values();
    let run = || case.jobs.iter().flat_map(|job| &job.concurrencies);
    let lacking: Vec<_> = run().filter(|conc| !theirs.contains(conc)).collect();
    let named = |other: &&SearchEntry| other.recipe == case.entry.recipe;
    let covered: Vec<_> = case
        .config
        .entries
        .iter()
        .filter(named)
        .flat_map(|other| other.concurrencies.values())
        .collect();
    let extra: Vec<_> = theirs
        .iter()
        .filter(|conc| !covered.contains(conc))
        .collect();

    let lists_only_the_highest = ours.iter().eq(theirs.iter().max());
    let place = case.entry.place.key("conc-list");
    let finding = if !lacking.is_empty() {
        ABOUT.finding(
            place,
            format!("the entry has concurrency {lacking:?}, but its recipe measures {theirs:?}"),
        )
    } else if !extra.is_empty() && !lists_only_the_highest {
        Finding::warning(
            ABOUT.id(),
            place,
            format!("the recipe also has concurrency {extra:?}, which no entry lists"),
        )
    } else {
        return;
    };
    let place = recipe.place(&["benchmark", "concurrencies"]);
    out.push(
        finding
            .related(place, "the recipe's points")
            .help("list the same points in both"),
    );
}
