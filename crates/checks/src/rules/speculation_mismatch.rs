use infersweep_config_model::SpecDecoding;

use crate::{About, Case, Context, Findings, Kind};

pub(crate) const ABOUT: About = About::error(
    "speculation-mismatch",
    Kind::Run,
    "`spec-decoding` disagrees with whether the recipe's workers draft tokens.

Only the workers that generate count: a prefill worker need not draft.",
);

pub(super) fn check(_: &Context, case: &Case, out: &mut Findings) {
    let Some(recipe) = &case.recipe else { return };
    let role = recipe.generating_role();
    if recipe.parallelism(role).is_none() {
        return;
    }
    let label = case.entry.spec_decoding;
    let drafts = recipe
        .speculation(role)
        .filter(|it| it.draft_length.is_none_or(|length| length.value > 0));
    let (what, key) = match (label, drafts) {
        (SpecDecoding::None, Some(speculation)) => ("draft tokens", Some(speculation.key)),
        (SpecDecoding::None, None) | (_, Some(_)) => return,
        (_, None) => ("draft nothing", None),
    };
    let message = format!(
        "`spec-decoding` is `{}`, but the recipe's {role} workers {what}",
        label.as_str()
    );
    let finding = ABOUT.finding(case.entry.place.key("spec-decoding"), message);
    out.push(
        finding
            .related(recipe.arg_place(role, key), "their flags")
            .help("make the two agree"),
    );
}
