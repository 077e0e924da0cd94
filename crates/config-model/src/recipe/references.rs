//! `@fabric.NAME` and `@dram.NAME`: values that the cluster and the job supply.

use indexmap::IndexMap;
use infersweep_source::{Finding, Findings, Step, did_you_mean};
use serde_json::{Value, json};

use super::{RECIPE_REFERENCE, Resolved};

const FABRIC: &str = "@fabric.";
const DRAM: &str = "@dram.";

/// What a recipe's references stand for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct References {
    /// The cluster's `fabric` values. `None` leaves `@fabric` references as they are.
    pub fabric: Option<IndexMap<String, String>>,
    /// The job's DRAM, if it offloads its KV cache.
    pub dram: Option<Dram>,
}

/// The DRAM of one worker on one node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dram {
    /// In GB of 10⁹ bytes.
    pub total_gb: u64,
    /// The GPUs that share it.
    pub gpus: u32,
}

impl Dram {
    fn values(self) -> [(&'static str, u64); 4] {
        let bytes = self.total_gb.saturating_mul(1_000_000_000);
        let gpus = u64::from(self.gpus.max(1));
        [
            ("total-gb", self.total_gb),
            ("total-bytes", bytes),
            ("per-gpu-gb", self.total_gb / gpus),
            ("per-gpu-bytes", bytes / gpus),
        ]
    }
}

/// Makes the error, of a message and its help, for a reference that can't be filled in.
type Refuse<'a> = &'a dyn Fn(&str, &str) -> Findings;

impl References {
    /// What `text` becomes, if it holds a reference.
    fn expand(&self, text: &str, refuse: Refuse<'_>) -> Result<Option<String>, Findings> {
        if text.contains(DRAM) {
            return self.expand_dram(text, refuse).map(Some);
        }
        let Some(fabric) = self.fabric.as_ref().filter(|_| text.contains(FABRIC)) else {
            return Ok(None);
        };
        let Some(name) = text.strip_prefix(FABRIC) else {
            let help = "write it alone, as in `'@fabric.rdma-devices'`";
            let message = "an `@fabric` reference must be the whole value";
            return Err(refuse(message, help));
        };
        let help = || match fabric.is_empty() {
            true => "name a cluster that sets `fabric` with --cluster".to_owned(),
            false => did_you_mean(name, fabric.keys().map(String::as_str)),
        };
        let value = fabric.get(name).cloned().map(Some);
        let message = format!("the cluster has no fabric value `{name}`");
        value.ok_or_else(|| refuse(&message, &help()))
    }

    /// A reference is the whole value, or a whole string inside JSON.
    fn expand_dram(&self, text: &str, refuse: Refuse<'_>) -> Result<String, Findings> {
        let Some(values) = self.dram.map(Dram::values) else {
            let message = "the recipe uses `@dram`, but the job offloads nothing to DRAM";
            let help = "set `kv-offloading: dram` in the master entry";
            return Err(refuse(message, help));
        };
        let expanded = values.iter().fold(text.to_owned(), |text, (name, number)| {
            match text.strip_prefix(DRAM) == Some(name) {
                true => number.to_string(),
                false => text.replace(&format!("\"{DRAM}{name}\""), &number.to_string()),
            }
        });
        if expanded.contains(DRAM) {
            let names = values.map(|(name, _)| format!("`{DRAM}{name}`")).join(", ");
            let message = "this is not a whole `@dram` reference";
            return Err(refuse(message, &format!("use one of {names}")));
        }
        Ok(expanded)
    }

    fn fill(
        &self,
        value: &mut Value,
        route: &mut Vec<Step>,
        recipe: &Resolved,
        findings: &mut Findings,
    ) {
        let children: Vec<(Step, &mut Value)> = match value {
            Value::Object(map) => map
                .iter_mut()
                .map(|(key, item)| (key.as_str().into(), item))
                .collect(),
            Value::Array(items) => items
                .iter_mut()
                .enumerate()
                .map(|(at, item)| (at.into(), item))
                .collect(),
            Value::String(text) => {
                let refuse = |message: &str, help: &str| {
                    let place = recipe.place_at(route);
                    Findings::from(Finding::error(RECIPE_REFERENCE, place, message).help(help))
                };
                if let Some(expanded) = findings.value_of(self.expand(text, &refuse)).flatten() {
                    *value = typed(expanded, route);
                }
                return;
            }
            _ => return,
        };
        for (step, child) in children {
            route.push(step);
            self.fill(child, route, recipe, findings);
            route.pop();
        }
    }
}

/// A number stays one inside a map of flags, which may end up in an engine's file.
fn typed(text: String, route: &[Step]) -> Value {
    let is_free_form = route
        .iter()
        .any(|step| ["args".into(), "options".into()].contains(step));
    match (text.parse::<u64>(), route.last()) {
        (Ok(number), Some(Step::Key(_))) if is_free_form => number.into(),
        _ => text.into(),
    }
}

impl Resolved {
    /// Replaces every reference, or says which ones stand for nothing.
    pub fn fill_references(&mut self, references: &References) -> Result<(), Findings> {
        let mut value = json!(**self);
        let mut findings = Findings::new();
        references.fill(&mut value, &mut Vec::new(), self, &mut findings);
        if !findings.is_empty() {
            return Err(findings);
        }
        let filled = serde_json::from_value(value).map_err(|cause| {
            Finding::error(RECIPE_REFERENCE, self.place_at(&[]), cause.to_string())
        })?;
        **self = filled;
        Ok(())
    }
}
