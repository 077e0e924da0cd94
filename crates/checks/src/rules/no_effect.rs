use infersweep_config_model::{ScenarioType, SearchEntry};

use crate::{About, Case, Context, Findings, Kind};

pub(crate) const ABOUT: About = About::warning(
    "no-effect",
    Kind::Run,
    "A key of a recipe changes nothing.

It is one that only srtctl acts on, an option of another engine, frontend, load or profiler, one that
another key overrules, or a flag that infersweep sets itself, such as `port`.",
);

pub(super) fn check(context: &Context, case: &Case, out: &mut Findings) {
    let Some(recipe) = &case.recipe else { return };
    let scenario = match case.is_agentic() && !has_fixed_length_entry(context, case) {
        true => ScenarioType::AgenticCoding,
        false => ScenarioType::FixedSeqLen,
    };
    for unused in recipe.unused_keys(scenario) {
        let message = format!("`{:.60}` has no effect: {}", unused.key, unused.reason);
        out.push(
            ABOUT
                .finding(unused.place, message)
                .help("remove it, unless srtctl runs this recipe too"),
        );
    }
}

/// Whether a fixed-length entry names the same file, which then needs the keys of that load.
fn has_fixed_length_entry(context: &Context, case: &Case) -> bool {
    let path = case.entry.recipe.as_ref().map(|recipe| &recipe.path);
    let shares_it = |entry: &SearchEntry| {
        entry.scenario.scenario_type() == ScenarioType::FixedSeqLen
            && entry.recipe.as_ref().map(|recipe| &recipe.path) == path
    };
    let mut configs = context.project.configs().iter();
    configs.any(|config| config.entries.iter().any(shares_it))
}
