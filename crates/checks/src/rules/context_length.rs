use infersweep_config_model::Role;

use crate::{About, Case, Context, Findings, Kind};

pub(crate) const ABOUT: About = About::error(
    "context-length",
    Kind::Run,
    "An engine's context is shorter than the requests that it will get.

Engines refuse such requests or silently cut their output short. A prefill worker needs room only for
the prompt.",
);

pub(super) fn check(_: &Context, case: &Case, out: &mut Findings) {
    let Some(recipe) = &case.recipe else { return };
    let Some(lengths) = case.job().workload.lengths() else {
        return;
    };
    for (role, _) in recipe.active_roles() {
        let output = if role == Role::Prefill {
            0
        } else {
            lengths.osl
        };
        let needed = lengths.isl.saturating_add(output);
        let Some(limit) = recipe
            .context_length(role)
            .filter(|limit| limit.value < needed)
        else {
            continue;
        };
        let message = format!(
            "the {role} context is {} tokens, but requests take up to {needed}",
            limit.value
        );
        let finding = ABOUT.finding(recipe.arg_place(role, limit.key), message);
        let help = format!("raise it to {} or more", lengths.max_model_len());
        out.push(
            finding
                .related(case.entry.place.clone(), "the entry")
                .help(help),
        );
    }
}
