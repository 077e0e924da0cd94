use infersweep_config_model::recipe::{EngineType, FrontendType};

use crate::{About, Case, Context, Finding, Findings, Kind};

pub(crate) const ABOUT: About = About::error(
    "framework-mismatch",
    Kind::Run,
    "The config's `framework` names another engine than the recipe starts.

Crediting Dynamo where the recipe has another frontend is only a warning.",
);

pub(super) fn check(_: &Context, case: &Case, out: &mut Findings) {
    let Some(recipe) = &case.recipe else { return };
    let framework = &case.config.labels.framework;
    let engine = recipe.generating_engine();
    let stands_in = engine.backend().frameworks.is_empty();
    let place = case.entry.place.clone();
    let (finding, keys) = if stands_in {
        return;
    } else if EngineType::of_framework(framework).is_some_and(|named| named != engine) {
        let message =
            format!("the framework is `{framework}`, but the recipe's engine is {engine}");
        (ABOUT.finding(place, message), ["engine", "type"])
    } else if framework.starts_with("dynamo") && recipe.frontend.kind != FrontendType::Dynamo {
        let message = format!(
            "the framework is `{framework}`, but Dynamo does not run: the frontend is {}",
            recipe.frontend.kind
        );
        (
            Finding::warning(ABOUT.id(), place, message),
            ["frontend", "type"],
        )
    } else {
        return;
    };
    let finding = finding.related(case.config.place.key("framework"), "the config's framework");
    out.push(
        finding
            .related(recipe.place(&keys), "what runs")
            .help("name what really runs"),
    );
}
