use std::path::Path;

use infersweep_config_model::{LLM_D, MULTI_NODE_RECIPES};
use infersweep_launch::MISSING_RECIPE;

use crate::{About, Case, Context, Findings, Kind, Level};

pub(crate) const ABOUT: About = About::error(
    "missing-recipe",
    Kind::Run,
    "An entry's recipe is in none of the recipe roots.

It is only a warning if the recipe may live in an srt-slurm checkout, which `--recipes DIR` gives.",
);

pub(super) fn check(context: &Context, case: &Case, out: &mut Findings) {
    let Some(reference) = case.job().active_recipe() else {
        return;
    };
    let Some(mut finding) = case
        .found
        .iter()
        .find(|it| it.rule == MISSING_RECIPE)
        .cloned()
    else {
        return;
    };
    let was_there = context
        .base
        .is_some_and(|base| base.recipe_file(reference).is_ok());
    // InferenceX's launchers copy this folder over srt-slurm's `recipes/`.
    let folder = Path::new(MULTI_NODE_RECIPES).join(&reference.name);
    let has_folder = folder
        .parent()
        .is_some_and(|folder| context.project.tree().is_folder(folder));
    // A bare file name is another launcher's, such as llm-d's.
    let may_be_elsewhere =
        !reference.path.contains('/') || reference.path.starts_with("recipes/") && !has_folder;
    if may_be_elsewhere && !was_there {
        finding.level = Level::Warning;
        if case.config.labels.framework != LLM_D {
            finding.message += ", unless it is in a recipe root that was not given";
        }
    }
    out.push(finding);
}
