use infersweep_config_model::recipe::argument_text;

use super::engine_flag::flags_among;
use crate::script::pattern;
use crate::{About, Case, Context, Findings, Kind, Place};

pub(crate) const ABOUT: About = About::error(
    "architecture-override",
    Kind::Policy,
    "A flag overrides the model's architecture.

Doing the same computation faster is fair; skipping layers, experts, heads or indexing is not. An
override of any other field, and one in a shell script, is a warning.",
);

pub(super) fn check(_: &Context, case: &Case, out: &mut Findings) {
    const HELP: &str = "remove it, or show that the model supports this mode as released";
    let cuts = pattern!(
        r"(?i)layers|experts|heads|top_?k|index|skip|hidden_size|intermediate_size|window"
    );
    let overrides = pattern!(r"^(hf.overrides|json.model.override.args|model.kwargs)($|\.)");
    let finding = |key: &str, value: &str, place: Place| {
        let message = format!("`{key}` overrides the model's own configuration with {value:.200}");
        if cuts.is_match(key) || cuts.is_match(value) {
            ABOUT.finding(place, message).help(HELP)
        } else {
            ABOUT.unsure(place, message).help(HELP)
        }
    };
    if let Some(recipe) = &case.recipe {
        for (role, spec) in recipe.active_roles() {
            for (key, value) in &spec.args.0 {
                if overrides.is_match(key) && !value.is_null() {
                    let place = recipe.arg_place(role, Some(key));
                    out.push(finding(key, &argument_text(value), place));
                }
            }
            for (key, value) in flags_among(&spec.extra_args) {
                if overrides.is_match(key) {
                    let place = recipe.place(&["roles", role.as_str(), "extra_args"]);
                    out.push(finding(key, value, place));
                }
            }
        }
    }

    let line = case
        .script
        .as_ref()
        .and_then(|script| script.find(in_shell()));
    out.extend(line.map(|line| {
        ABOUT
            .unsure(line, "this seems to override the model's architecture")
            .help(HELP)
    }));
}

pub(crate) fn in_shell() -> &'static regex::Regex {
    pattern!(r"hf[-_]overrides|json[-_]model[-_]override[-_]args|\b(sed -i|jq)\b.*config\.json")
}
