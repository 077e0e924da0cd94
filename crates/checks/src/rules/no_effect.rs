use crate::{About, Case, Context, Findings, Kind};

pub(crate) const ABOUT: About = About::warning(
    "no-effect",
    Kind::Run,
    "A key of a recipe changes nothing.

It is one that only srtctl acts on, an option of another engine, frontend, load or profiler, one that
another key overrules, or a flag that infersweep sets itself, such as `port`.",
);

pub(super) fn check(_: &Context, case: &Case, out: &mut Findings) {
    let Some(recipe) = &case.recipe else { return };
    for unused in recipe.unused_keys(case.job().workload.scenario_type()) {
        let message = format!("`{:.60}` has no effect: {}", unused.key, unused.reason);
        out.push(
            ABOUT
                .finding(unused.place, message)
                .help("remove it, unless srtctl runs this recipe too"),
        );
    }
}
