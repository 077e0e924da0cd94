use crate::{About, Case, Context, Findings, Kind};

pub(crate) const ABOUT: About = About::warning(
    "hardware-mismatch",
    Kind::Run,
    "The recipe's `gpu_type` is not that of the config's runner.

The recipe may have been tuned for other hardware.",
);

pub(super) fn check(context: &Context, case: &Case, out: &mut Findings) {
    let Some(recipe) = &case.recipe else { return };
    let policy = context.policy();
    let ours = policy.established(&case.config.labels.runner);
    let theirs = recipe
        .resources
        .gpu_type
        .as_ref()
        .and_then(|gpu| policy.established(gpu));
    let is_mixed = case.entry.topology.lead().hardware.is_some();
    if let Some((ours, theirs)) = ours
        .zip(theirs)
        .filter(|(ours, theirs)| ours != theirs && !is_mixed)
    {
        let message =
            format!("the runner has {ours} GPUs, but this entry's recipe is for {theirs}");
        let finding = ABOUT
            .finding(case.entry.place.clone(), message)
            .related(case.config.place.key("runner"), "the runner")
            .related(
                recipe.place(&["resources", "gpu_type"]),
                "the recipe's GPUs",
            );
        out.push(finding.help("correct the one that is wrong"));
    }
}
