use crate::script::pattern;
use crate::{About, Case, Context, Findings, Kind, Level};

pub(crate) const ABOUT: About = About::error(
    "precision-mismatch",
    Kind::Run,
    "The recipe's `model.precision` or `quantization` is not the config's `precision`.

`mxfp4` and `nvfp4` are kinds of `fp4`, and likewise for `fp8`. It is only
a warning if `model.path` names the config's precision.",
);

pub(super) fn check(_: &Context, case: &Case, out: &mut Findings) {
    let Some(recipe) = &case.recipe else { return };
    let kind = |name: &str| {
        name.trim()
            .to_lowercase()
            .replace("mxfp", "fp")
            .replace("nvfp", "fp")
    };
    let ours = &case.config.labels.precision;
    if let Some(theirs) = recipe
        .model
        .precision
        .as_ref()
        .filter(|theirs| kind(theirs) != kind(ours))
    {
        let message =
            format!("the config's precision is `{ours}`, but this entry's recipe says `{theirs}`");
        let mut finding = ABOUT
            .finding(case.entry.place.clone(), message)
            .related(case.config.place.key("precision"), "the config's precision")
            .related(recipe.place(&["model", "precision"]), "the recipe's");
        let weights = kind(recipe.model.path.as_deref().unwrap_or_default());
        if weights.contains(&kind(ours)) && !weights.contains(&kind(theirs)) {
            finding.level = Level::Warning;
        }
        out.push(finding.help("correct the one that does not describe the weights"));
    }
    for (role, spec) in recipe.active_roles() {
        let Some(flag) = spec.args.find(&["quantization"]) else {
            continue;
        };
        let method = flag.text();
        let Some(bits) = pattern!(r"fp\d+")
            .find(&method)
            .filter(|bits| bits.as_str() != kind(ours))
        else {
            continue;
        };
        let message = format!(
            "the config's precision is `{ours}`, but the {role} workers load `{method}` weights"
        );
        let mut finding = ABOUT.finding(case.entry.place.clone(), message);
        // Some fp4 checkpoints keep part of their weights in fp8, and are loaded as that.
        if bits.as_str() == "fp8" {
            finding.level = Level::Warning;
        }
        let finding = finding.related(recipe.arg_place(role, Some(flag.key)), "set here");
        out.push(finding.help("correct the label, or the flag"));
        return;
    }
}
