use infersweep_config_model::acceptance::{all_declared, golden};
use infersweep_config_model::engine::Forcing;
use infersweep_config_model::{Role, SpecDecoding};

use crate::script::pattern;
use crate::script_acceptance::{Forced, forced};
use crate::{About, Case, Context, Finding, Findings, Kind, Place, Script};

pub(crate) const ABOUT: About = About::error(
    "synthetic-acceptance",
    Kind::Policy,
    "Acceptance is forced on a fixed-length job, or left real on an agentic script.

Only a replay, whose text is made up, may force the acceptance length. A number in a script is held
against the golden curve; a length that the script computes is shown for a person to check.",
);

pub(super) fn check(context: &Context, case: &Case, out: &mut Findings) {
    let forces = pattern!(&{
        let names = Forcing::all().map(Forcing::name);
        // ATOM also takes the length as a rate.
        Vec::from_iter(names.chain(["spec-decode-acceptance-rate"])).join("|")
    });
    if let Some(script) = &case.script {
        let speculates = case.entry.spec_decoding != SpecDecoding::None;
        out.extend(match (script.find(forces), case.is_agentic()) {
            (Some(line), false) => {
                Some(ABOUT.unsure(line, "this seems to force acceptance on a fixed-length job"))
            }
            (Some(line), true) => unless_golden(context, case, script, line),
            (None, true) if speculates => Some(ABOUT.unsure(
                script.place(),
                "this agentic script seems to leave acceptance real",
            )),
            (None, _) => None,
        });
    }
    if case.is_agentic() || case.job().is_eval_only() {
        return;
    }
    let entry = case.acceptance_entry();
    let in_entry = entry
        .asks_for_synthetic()
        .then(|| entry.setting_place("SYNTHETIC_ACCEPTANCE"));
    let in_recipe = (case.recipe.as_ref())
        .and_then(|recipe| Some(recipe.place(&all_declared(recipe).first()?.keys)));
    for place in in_entry.into_iter().chain(in_recipe) {
        let finding = ABOUT.finding(place, "acceptance is forced on a fixed-length job");
        out.push(finding.help("remove it: only agentic jobs use synthetic acceptance"));
    }
}

/// The finding for an agentic script that forces a length at `line`.
fn unless_golden(context: &Context, case: &Case, script: &Script, line: Place) -> Option<Finding> {
    let (tree, settings) = (
        context.authority.tree(),
        &context.authority.settings().acceptance,
    );
    let labels = &case.config.labels;
    let with_golden = |forced: Forced| {
        let speculation = forced.drafting.speculation(Role::Agg)?;
        let golden = golden(
            tree,
            settings,
            &labels.model_prefix,
            &speculation,
            settings.thinking,
        )
        .ok()?;
        Some((forced, golden))
    };
    let lengths: Option<Vec<_>> = forced(script, &labels.framework)
        .into_iter()
        .map(with_golden)
        .collect();
    let Some(lengths) = lengths.filter(|lengths| !lengths.is_empty()) else {
        return Some(ABOUT.unsure(line, "is this the golden acceptance length?"));
    };
    // Curves have two decimals.
    let (forced, golden) = lengths
        .into_iter()
        .find(|(forced, golden)| (forced.length - golden.length).abs() > 1e-3)?;
    let message = format!(
        "the acceptance length seems to be {:.2}, but the golden one for {} draft token(s) is {}",
        forced.length, golden.draft_length, golden.length
    );
    Some(
        ABOUT
            .unsure(forced.place, message)
            .related(golden.place, "the golden length"),
    )
}
