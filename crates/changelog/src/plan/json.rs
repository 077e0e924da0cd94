//! A plan as InferenceX's workflows read it.

use indexmap::IndexMap;
use infersweep_config_model::Dialect;
use infersweep_matrix::{Job, Row};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::Plan;
use crate::entry::Entry;

#[derive(Serialize)]
struct Output<'a> {
    single_node: IndexMap<String, Vec<Row<'a>>>,
    multi_node: IndexMap<String, Vec<Row<'a>>>,
    evals: Vec<Row<'a>>,
    agentic_evals: Vec<Row<'a>>,
    multinode_evals: Vec<Row<'a>>,
    multinode_agentic_evals: Vec<Row<'a>>,
    changelog_metadata: Value,
}

impl Serialize for Plan {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let by_workload = |multinode| {
            let mut rows: IndexMap<_, Vec<_>> = IndexMap::new();
            let jobs = self.benchmarks.iter();
            for job in jobs.filter(|job| job.topology.is_multinode() == multinode) {
                (rows.entry(job.workload.to_string()).or_default()).push(job.plan_row());
            }
            rows
        };
        let evals = |multinode, agentic| {
            let kind = |job: &Job| {
                (
                    job.topology.is_multinode(),
                    job.workload.agentic().is_some(),
                )
            };
            let jobs = self
                .evals
                .iter()
                .filter(|job| kind(job) == (multinode, agentic));
            jobs.map(Job::plan_row).collect()
        };
        let entries = self
            .entries
            .iter()
            .map(|entry| spelt_out(entry, self.dialect));
        let output = Output {
            single_node: by_workload(false),
            multi_node: by_workload(true),
            evals: evals(false, false),
            agentic_evals: evals(false, true),
            multinode_evals: evals(true, false),
            multinode_agentic_evals: evals(true, true),
            changelog_metadata: json!({
                "base_ref": self.base_ref,
                "head_ref": self.head_ref,
                "entries": entries.collect::<Value>(),
            }),
        };
        output.serialize(serializer)
    }
}

/// An entry with the defaults of the fields that its dialect knows.
fn spelt_out(entry: &Entry, dialect: Dialect) -> Value {
    let scenarios = (entry.scenario_type.as_ref())
        .map(|listed| listed.iter().map(|kind| kind.as_str()).collect::<Value>());
    let mut value = json!({
        "config-keys": entry.config_keys,
        "description": entry.description,
        "pr-link": entry.pr_link,
        "evals-only": entry.evals_only,
        "all-evals": entry.all_evals,
        "no-evals": (entry.no_evals || dialect != Dialect::Legacy).then_some(entry.no_evals),
        "append-only": entry.append_only,
        "retired": entry.retired.then_some(true),
        "eval-min-prefill-ep": entry.eval_min_prefill_ep,
        "scenario-type": scenarios,
    });
    if let Some(fields) = value.as_object_mut() {
        fields.retain(|_, field| !field.is_null());
    }
    value
}
