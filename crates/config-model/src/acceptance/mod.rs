//! Synthetic acceptance: making speculative decoding accept a measured number of drafts.
//!
//! Replayed prompts are not real text, so a real draft would be accepted at a meaningless rate.
//! InferenceX forces the acceptance length that it measured on real prompts, its golden curve.
//! [`decide`] says which length a job gets and what stands against launching it; [`apply`] sets it.

mod curve;
mod forced;
mod identities;
mod settings;

use infersweep_source::{Finding, Findings, Place, RuleId, Tree};

pub use self::curve::{CurveError, Golden, golden};
pub use self::forced::{Declared, all_declared, apply, declared};
pub use self::settings::{AcceptanceSettings, CurveRule, Thinking};
use crate::recipe::Resolved;
use crate::{Labels, Topology};

/// The golden curve of a job is missing or ambiguous.
pub const ACCEPTANCE_CURVE: RuleId = RuleId::new("acceptance-curve");
/// A declared acceptance length or draft length disagrees with the curve or the recipe.
pub const ACCEPTANCE_LENGTH: RuleId = RuleId::new("acceptance-length");
/// SGLang's draft tokens aren't its steps plus one.
pub const DRAFT_TOKENS: RuleId = RuleId::new("draft-tokens");

/// Curves have two decimals.
const TOLERANCE: f64 = 1e-6;

/// What a master entry says about a throughput job.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Entry<'a> {
    /// The config's `model-prefix`.
    pub model_prefix: &'a str,
    /// Its workers, for their `additional-settings`.
    pub topology: &'a Topology,
    /// Whether it replays traces.
    pub agentic: bool,
    /// Where it stands.
    pub place: &'a Place,
}

impl<'a> Entry<'a> {
    /// The entry at `place`, of a config with these `labels`.
    pub fn new(
        labels: &'a Labels,
        topology: &'a Topology,
        agentic: bool,
        place: &'a Place,
    ) -> Self {
        Self {
            model_prefix: &labels.model_prefix,
            topology,
            agentic,
            place,
        }
    }

    /// Whether it sets `SYNTHETIC_ACCEPTANCE=true`.
    pub fn asks_for_synthetic(&self) -> bool {
        let setting = self.topology.setting("SYNTHETIC_ACCEPTANCE");
        setting.is_some_and(|value| value.trim().eq_ignore_ascii_case("true"))
    }

    /// The line of `additional-settings` that sets `name`, else the entry.
    pub fn setting_place(&self, name: &str) -> Place {
        let start = format!("{name}=");
        let lists = ["worker", "prefill", "decode"]
            .map(|role| self.place.key(role).key("additional-settings"));
        let mut lines = lists.iter().flat_map(|list| {
            (0..)
                .map(|index| list.index(index))
                .take_while(Place::exists)
        });
        let line = lines.find(|line| line.file().text()[line.span()].contains(&start));
        line.unwrap_or_else(|| self.place.clone())
    }
}

/// The acceptance of a throughput job.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Decision {
    /// The length to force. `None` without findings means that acceptance is real.
    pub golden: Option<Golden>,
    /// The reasons not to launch the job.
    pub findings: Findings,
}

/// Decides the acceptance of a throughput job. It is synthetic if the job is agentic and drafts, or
/// if its entry or its recipe asks for that.
pub fn decide(
    tree: &Tree,
    settings: &AcceptanceSettings,
    recipe: &Resolved,
    entry: Entry<'_>,
) -> Decision {
    let mut decision = Decision::default();
    let role = recipe.generating_role();
    let in_recipe = all_declared(recipe);
    let Some(speculation) = recipe.speculation(role) else {
        if entry.asks_for_synthetic() {
            let message =
                format!("synthetic acceptance is on, but the {role} workers draft nothing");
            let finding = Finding::error(
                ACCEPTANCE_CURVE,
                entry.setting_place("SYNTHETIC_ACCEPTANCE"),
                message,
            )
            .related(recipe.arg_place(role, None), "no speculative decoding here")
            .help("remove the setting, or name a recipe that drafts");
            decision.findings.push(finding);
        }
        return decision;
    };
    let is_asked_for = entry.asks_for_synthetic() || !in_recipe.is_empty();
    if !is_asked_for && (!entry.agentic || speculation.adaptive) {
        return decision;
    }

    decision.findings.extend(draft_token_findings(recipe));
    let drafting = recipe.arg_place(role, Some(speculation.key));
    let thinking = match entry.topology.setting("THINKING_MODE").map(str::trim) {
        None | Some("") => settings.thinking,
        Some("thinking_on") => Thinking::On,
        Some("thinking_off") => Thinking::Off,
        Some(other) => {
            let message = format!("`{other:.60}` is not a thinking mode");
            let finding = Finding::error(
                ACCEPTANCE_CURVE,
                entry.setting_place("THINKING_MODE"),
                message,
            );
            decision
                .findings
                .push(finding.help("write `thinking_on` or `thinking_off`"));
            return decision;
        }
    };
    match golden(tree, settings, entry.model_prefix, &speculation, thinking) {
        Ok(golden) => {
            decision
                .findings
                .extend(disagreements(&golden, recipe, &in_recipe, entry));
            decision.golden = Some(golden);
        }
        Err(error) => {
            let finding = Finding::error(ACCEPTANCE_CURVE, drafting, error.to_string());
            decision.findings.push(finding.help(error.help()));
        }
    }
    decision
}

/// A finding for each role whose draft tokens aren't its steps plus one.
pub fn draft_token_findings(recipe: &Resolved) -> Findings {
    let finding = |(role, _)| {
        let speculation = recipe.speculation(role)?;
        let (window, expected) = speculation.wrong_window()?;
        let message = format!(
            "the {role} workers verify {} draft tokens, but their {} step(s) make {expected}",
            window.value,
            expected - 1
        );
        let steps = recipe.arg_place(role, speculation.draft_length?.key);
        let finding = Finding::error(DRAFT_TOKENS, recipe.arg_place(role, window.key), message);
        let help = format!("set the draft tokens to steps + 1, which is {expected}");
        Some(finding.related(steps, "the steps").help(help))
    };
    recipe.active_roles().filter_map(finding).collect()
}

fn disagreements(
    golden: &Golden,
    recipe: &Resolved,
    in_recipe: &[Declared],
    entry: Entry<'_>,
) -> Findings {
    const LENGTH: &str = "SYNTHETIC_ACCEPTANCE_LENGTH";
    const DRAFTS: &str = "NUM_SPEC_TOKENS";
    let setting = |name| {
        entry
            .topology
            .setting(name)
            .map(str::trim)
            .filter(|text| !text.is_empty())
    };
    let is_wrong = |length: Option<f64>| {
        length.is_none_or(|length| (length - golden.length).abs() > TOLERANCE || length.is_nan())
    };
    let wrong = |place, length: Option<f64>| {
        let length = length.map_or("not a number".to_owned(), |length| length.to_string());
        let message = format!(
            "the acceptance length is {length}, but the golden one for {} draft token(s) is {}",
            golden.draft_length, golden.length
        );
        Finding::error(ACCEPTANCE_LENGTH, place, message)
            .related(golden.place.clone(), "the golden length")
            .help("correct it or remove it: infersweep sets the golden length itself")
    };

    let mut findings = Findings::new();
    for declared in in_recipe
        .iter()
        .filter(|declared| is_wrong(declared.length))
    {
        findings.push(wrong(recipe.place(&declared.keys), declared.length));
    }
    let in_entry = setting(LENGTH).map(|text| text.parse().ok());
    if let Some(length) = in_entry.filter(|&length| is_wrong(length)) {
        findings.push(wrong(entry.setting_place(LENGTH), length));
    }
    if let Some(drafts) = setting(DRAFTS).filter(|text| text.parse() != Ok(golden.draft_length)) {
        let message = format!(
            "{DRAFTS} is {drafts:.60}, but the recipe drafts {}",
            golden.draft_length
        );
        let finding = Finding::error(ACCEPTANCE_LENGTH, entry.setting_place(DRAFTS), message);
        findings.push(finding.help("correct it or remove it: the recipe decides"));
    }
    // A top-level variable is seen once for each role.
    findings.dedup();
    findings
}
