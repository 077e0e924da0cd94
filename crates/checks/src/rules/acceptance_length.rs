use infersweep_config_model::acceptance::decide;

use crate::{About, Case, Context, Findings, Kind};

pub(crate) const ABOUT: About = About::error(
    "acceptance-length",
    Kind::Run,
    "A declared acceptance length or draft count is not that of the golden curve.

Replayed prompts are not real text, so speculative decoding is forced to the length that
`golden_al_distribution/` has for the model, the draft method, the thinking mode and the draft length.",
);

pub(super) fn check(context: &Context, case: &Case, out: &mut Findings) {
    let Some(recipe) = case.recipe.as_ref().filter(|_| !case.job().is_eval_only()) else {
        return;
    };
    let entry = case.acceptance_entry();
    let (tree, settings) = (context.authority.tree(), context.authority.settings());
    out.extend(decide(tree, &settings.acceptance, recipe, entry).findings);
}
