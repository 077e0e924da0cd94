use crate::{About, Case, Context, Findings, Kind, Rule};

pub(crate) const ABOUT: About = About::error(
    "precision-mismatch",
    Kind::Run,
    "The recipe's `model.precision` is not the config's `precision`.

One of the two labels is wrong. `mxfp4` and `nvfp4` are kinds of `fp4`, and likewise for `fp8`.",
);

pub(super) struct PrecisionMismatch;

impl Rule for PrecisionMismatch {
    fn about(&self) -> About {
        ABOUT
    }

    fn check_case(&self, _: &Context, case: &Case, out: &mut Findings) {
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
            let message = format!(
                "the config's precision is `{ours}`, but this entry's recipe says `{theirs}`"
            );
            let finding = self
                .finding(case.entry.place.clone(), message)
                .related(case.config.place.key("precision"), "the config's precision")
                .related(recipe.place(&["model", "precision"]), "the recipe's");
            out.push(finding.help("correct the one that does not describe the weights"));
        }
    }
}
