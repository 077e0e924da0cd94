use infersweep_config_model::acceptance::draft_token_findings;

use crate::{About, Case, Context, Findings, Kind};

pub(crate) const ABOUT: About = About::error(
    "draft-tokens",
    Kind::Run,
    "SGLang's `speculative-num-draft-tokens` is not its `speculative-num-steps` plus one.

This holds with a top-k of 1.",
);

pub(super) fn check(_: &Context, case: &Case, out: &mut Findings) {
    out.extend(case.recipe.iter().flat_map(draft_token_findings));
}
