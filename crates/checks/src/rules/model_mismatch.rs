use infersweep_config_model::short_model_name;

use crate::script::pattern;
use crate::{About, Case, Context, Findings, Kind, Level};

pub(crate) const ABOUT: About = About::error(
    "model-mismatch",
    Kind::Run,
    "The recipe serves another model than the config's `model`.

This compares `served-model-name`, an `hf:` path and `identity.model.repo`. A nickname, or the name of
the model's family, is a warning.",
);

pub(super) fn check(_: &Context, case: &Case, out: &mut Findings) {
    let Some(recipe) = &case.recipe else { return };
    let model = &case.config.labels.model;
    let served = recipe.active_roles().filter_map(|(role, spec)| {
        let flag = spec.args.find(&["served-model-name"])?;
        Some((flag.text(), recipe.arg_place(role, Some(flag.key))))
    });
    let served: Vec<_> = served.collect();
    if let [(one, first), .., (other, second)] = &served[..]
        && one != other
    {
        let message = format!("one role serves `{one}` and another `{other}`");
        let finding = ABOUT
            .finding(second.clone(), message)
            .related(first.clone(), "the other name");
        out.push(finding.help("give every role the same `served-model-name`"));
    }

    let hub = recipe
        .model
        .path
        .as_ref()
        .and_then(|path| path.strip_prefix("hf:"));
    let hub = hub.map(|name| (name.to_owned(), recipe.place(&["model", "path"])));
    let claimed = recipe.identity.model.get("repo");
    let claimed = claimed.map(|name| (name.clone(), recipe.place(&["identity", "model", "repo"])));
    // A config's `model` may itself be an alias.
    for (name, place) in served
        .into_iter()
        // A recipe that is run alone gives the config its model, and may serve it by any name.
        .filter(|_| case.entry.asks.is_none())
        .chain(hub)
        .chain(claimed)
        .filter(|_| model.contains('/'))
    {
        if name.eq_ignore_ascii_case(model)
            || !name.contains('/') && short_model_name(&name) == short_model_name(model)
            || name.starts_with('/')
        {
            continue;
        }
        let message =
            format!("the config's model is `{model}`, but this entry's recipe names `{name}`");
        let mut finding = ABOUT.finding(case.entry.place.clone(), message);
        let is_family = short_model_name(model).starts_with(&short_model_name(&name))
            && !pattern!(r"(?i)fp\d|bf16|int\d").is_match(&name);
        let first_word = |name: &str| {
            short_model_name(name)
                .split(['-', '_'])
                .next()
                .map(str::to_owned)
        };
        let is_nickname = !name.contains('/') && first_word(&name) == first_word(model);
        if is_family && short_model_name(&name) != short_model_name(model) || is_nickname {
            finding.level = Level::Warning;
        }
        let finding = finding.related(case.config.place.key("model"), "the config's model");
        out.push(
            finding
                .related(place, "named here")
                .help("name the same checkpoint in both"),
        );
    }
}
