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

/// A reference that can't be filled in: the message and the help.
type Problem = (String, String);

impl References {
    /// What `text` becomes, if it holds a reference.
    fn expand(&self, text: &str) -> Result<Option<String>, Problem> {
        if text.contains(DRAM) {
            return self.expand_dram(text).map(Some);
        }
        let Some(fabric) = self.fabric.as_ref().filter(|_| text.contains(FABRIC)) else {
            return Ok(None);
        };
        let Some(name) = text.strip_prefix(FABRIC) else {
            let help = "write it alone, as in `'@fabric.rdma-devices'`";
            return Err((
                "an `@fabric` reference must be the whole value".into(),
                help.into(),
            ));
        };
        let help = || match fabric.is_empty() {
            true => "name a cluster that sets `fabric` with --cluster".to_owned(),
            false => did_you_mean(name, fabric.keys().map(String::as_str)),
        };
        let value = fabric.get(name).cloned().map(Some);
        value.ok_or_else(|| (format!("the cluster has no fabric value `{name}`"), help()))
    }

    /// A reference is the whole value, or a whole string inside JSON.
    fn expand_dram(&self, text: &str) -> Result<String, Problem> {
        let Some(values) = self.dram.map(Dram::values) else {
            let message = "the recipe uses `@dram`, but the job offloads nothing to DRAM";
            return Err((
                message.into(),
                "set `kv-offloading: dram` in the master entry".into(),
            ));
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
            return Err((message.into(), format!("use one of {names}")));
        }
        Ok(expanded)
    }

    fn fill(
        &self,
        value: &mut Value,
        route: &mut Vec<Step>,
        problems: &mut Vec<(Vec<Step>, Problem)>,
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
                match self.expand(text) {
                    Ok(Some(expanded)) => *value = typed(expanded, route),
                    Ok(None) => {}
                    Err(problem) => problems.push((route.clone(), problem)),
                }
                return;
            }
            _ => return,
        };
        for (step, child) in children {
            route.push(step);
            self.fill(child, route, problems);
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
        let mut problems = Vec::new();
        references.fill(&mut value, &mut Vec::new(), &mut problems);
        let error = |route: &[Step], message| {
            Finding::error(RECIPE_REFERENCE, self.place_at(route), message)
        };
        if !problems.is_empty() {
            let finding =
                |(route, (message, help)): (Vec<Step>, Problem)| error(&route, message).help(help);
            return Err(problems.into_iter().map(finding).collect());
        }
        let filled =
            serde_json::from_value(value).map_err(|cause| error(&[], cause.to_string()))?;
        **self = filled;
        Ok(())
    }
}
