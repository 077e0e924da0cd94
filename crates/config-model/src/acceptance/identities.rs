//! `identities.yaml`, in which InferenceX says which jobs each golden curve is for.

use indexmap::IndexMap;
use infersweep_source::yaml::{self, Decoder};
use infersweep_source::{Finding, Findings, SourceFile};
use serde::Deserialize;

use crate::recipe::Speculation;

#[derive(Deserialize)]
struct Identity {
    select: Selector,
}

/// A key that infersweep doesn't know could rule a curve out, so it is refused.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Selector {
    model_prefixes: Vec<String>,
    method: String,
    /// `gqa` or `default`.
    draft_family: Option<String>,
    draft_sample: Option<String>,
    verify: Option<String>,
}

impl Selector {
    /// How many of the optional keys it states, if it selects such a job.
    fn closeness(&self, model_prefix: &str, speculation: &Speculation<'_>) -> Option<usize> {
        // SGLang's `EAGLE` is whichever of these two heads the model has.
        let has_method = self.method.eq_ignore_ascii_case(&speculation.method)
            || speculation.method == "eagle" && ["mtp", "eagle3"].contains(&self.method.as_str());
        let draft = speculation.draft_model.as_deref().unwrap_or_default();
        let family = if draft.to_lowercase().contains("gqa") {
            "gqa"
        } else {
            "default"
        };
        let conditions = [
            (&self.draft_family, Some(family)),
            (&self.draft_sample, speculation.draft_sampling.as_deref()),
            (&self.verify, speculation.verification.as_deref()),
        ];
        let stated = || conditions.iter().filter(|(wanted, _)| wanted.is_some());
        let selects = has_method
            && self
                .model_prefixes
                .iter()
                .any(|prefix| prefix == model_prefix)
            && stated().all(|(wanted, actual)| wanted.as_deref() == *actual);
        selects.then(|| stated().count())
    }
}

/// The curves that select a job most closely.
pub(super) fn closest_curves(
    file: &SourceFile,
    model_prefix: &str,
    speculation: &Speculation<'_>,
) -> Result<Vec<String>, Box<Finding>> {
    let mut findings = Findings::new();
    let identities: Option<IndexMap<String, Identity>> =
        yaml::parse(file, &mut findings).and_then(|value| {
            Decoder::new()
                .unknown_keys(None)
                .decode(&value, &file.root(), &mut findings)
        });
    if let Some(error) = findings.errors().next() {
        return Err(error.clone().into());
    }
    let selecting = identities
        .into_iter()
        .flatten()
        .filter_map(|(name, identity)| {
            Some((identity.select.closeness(model_prefix, speculation)?, name))
        });
    let selecting: Vec<(usize, String)> = selecting.collect();
    let best = selecting.iter().map(|(closeness, _)| *closeness).max();
    let closest = selecting
        .into_iter()
        .filter(|(closeness, _)| Some(*closeness) == best);
    Ok(closest.map(|(_, name)| name).collect())
}
