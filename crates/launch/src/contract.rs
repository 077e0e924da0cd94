//! The environment variables with which InferenceX's workflows describe a job to its scripts.

use std::collections::BTreeMap;

use infersweep_config_model::recipe::script_folder;
use infersweep_config_model::{Component, Role, Worker};
use infersweep_matrix::Job;
use serde_json::json;

use crate::deployment::{Symbol, Text};

/// InferenceX's and sa-bench's share of the nominal length that the shortest request has.
pub(crate) const RANGE_RATIO: f64 = 0.8;

#[derive(Default)]
struct Variables(BTreeMap<String, Text>);

impl Variables {
    fn set(&mut self, name: &str, value: impl ToString) {
        self.0.insert(name.to_owned(), value.to_string().into());
    }

    /// A workflow sets what doesn't apply to the empty string, and scripts count on that.
    fn maybe(&mut self, name: &str, value: Option<impl ToString>) {
        self.set(
            name,
            value.map(|value| value.to_string()).unwrap_or_default(),
        );
    }

    fn sizes(&mut self, role: Role, worker: &Worker) {
        for (name, value) in worker.sizes().variables(role) {
            self.set(&name, value);
        }
    }
}

/// What setup scripts and engines read: the KV offloading, the versions to install and the
/// project's own fields.
pub(crate) fn for_engines(job: &Job) -> BTreeMap<String, Text> {
    let mut variables = Variables::default();
    if let Some(agentic) = job.workload.agentic() {
        variables.set("KV_OFFLOADING", agentic.kv_offloading());
        variables.set("TOTAL_CPU_DRAM_GB", agentic.cpu_dram_gb);
        if agentic.decode_cpu_dram_gb > 0 {
            variables.set("DECODE_CPU_DRAM_GB", agentic.decode_cpu_dram_gb);
        }
    }
    let backend = job.workload.kv_offload();
    if let Some(backend) = backend {
        variables.set("KV_OFFLOAD_BACKEND", &backend.name);
    }
    for (name, component) in [
        ("KV_OFFLOAD_BACKEND", backend),
        ("ROUTER", job.router.as_ref()),
    ] {
        if let Some(version) = component.and_then(|component| component.version.as_ref()) {
            variables.set(&format!("{name}_VERSION"), version);
        }
    }
    for (name, value) in job.fields.variables() {
        variables.set(&name, value);
    }
    variables.0
}

/// The name of a result, without `.json`. Like InferenceX's, with the config for the runner.
pub(crate) fn result_name(job: &Job) -> String {
    let (labels, worker) = (&job.labels, job.topology.lead());
    let concurrency = job.concurrencies.first().copied().unwrap_or(0);
    let name = format!(
        "{}_{}_{}_tp{}-ep{}_conc{concurrency}",
        job.name, labels.precision, labels.framework, worker.tp, worker.ep
    );
    let safe = name.replace(
        |c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c),
        "-",
    );
    format!("{safe:.180}_recipe-{:.16}", job.fingerprint())
}

/// The whole contract, for a benchmark script or command.
pub(crate) fn for_client(job: &Job) -> BTreeMap<String, Text> {
    let mut variables = Variables::default();
    labels(&mut variables, job);
    workload(&mut variables, job);
    topology(&mut variables, job);
    variables.set("RUN_EVAL", job.runs_eval());
    variables.set("EVAL_ONLY", job.is_eval_only());
    variables.set("REQUIRE_POWER", u8::from(job.power.required));
    variables.set("RESULT_FILENAME", result_name(job));
    for (name, symbol) in [
        ("RESULT_DIR", Symbol::LogDir),
        ("INFMAX_CONTAINER_WORKSPACE", Symbol::ProjectDir),
        ("INFERSWEEP", Symbol::Infersweep),
    ] {
        variables.0.insert(name.to_owned(), symbol.into());
    }
    variables.0.extend(for_engines(job));
    variables.0
}

fn labels(variables: &mut Variables, job: &Job) {
    let labels = &job.labels;
    let metadata = |component: &Component| json!(component);
    variables.set("EXP_NAME", &job.name);
    variables.set("MODEL", &labels.model);
    variables.set("MODEL_PREFIX", &labels.model_prefix);
    variables.set("IMAGE", &labels.image);
    variables.set("FRAMEWORK", &labels.framework);
    variables.set("PRECISION", &labels.precision);
    variables.set("RUNNER_TYPE", &labels.runner);
    variables.set("DISAGG", labels.disagg);
    variables.set("SPEC_DECODING", job.spec_decoding.as_str());
    variables.set("RECIPE_FINGERPRINT", job.recipe_fingerprint());
    variables.maybe("KV_P2P_TRANSFER", job.kv_p2p_transfer.as_ref());
    variables.maybe("ROUTER_METADATA", job.router.as_ref().map(metadata));
    variables.maybe(
        "KV_OFFLOAD_BACKEND_METADATA",
        job.workload.kv_offload().map(metadata),
    );
}

fn workload(variables: &mut Variables, job: &Job) {
    let (lengths, agentic) = (job.workload.lengths(), job.workload.agentic());
    let concurrencies: Vec<String> = job.concurrencies.iter().map(u32::to_string).collect();
    variables.maybe("CONC", concurrencies.first());
    variables.set("CONC_LIST", concurrencies.join(" "));
    variables.set("ISL", lengths.map_or(0, |lengths| lengths.isl));
    variables.set("OSL", lengths.map_or(0, |lengths| lengths.osl));
    variables.set(
        "MAX_MODEL_LEN",
        lengths.map_or(0, |lengths| lengths.max_model_len()),
    );
    variables.set("RANDOM_RANGE_RATIO", RANGE_RATIO);
    variables.set("IS_AGENTIC", u8::from(agentic.is_some()));
    variables.set("SCENARIO_TYPE", job.workload.scenario_type().as_str());
    variables.set(
        "SCENARIO_SUBDIR",
        format!("{}/", script_folder(job.workload.scenario_type())),
    );
    variables.maybe(
        "DURATION",
        agentic.map(|agentic| agentic.duration.as_secs()),
    );
    for name in ["KV_OFFLOADING", "KV_OFFLOAD_BACKEND", "TOTAL_CPU_DRAM_GB"] {
        variables.set(name, "");
    }
}

fn topology(variables: &mut Variables, job: &Job) {
    variables.set("IS_MULTINODE", job.topology.is_multinode());
    variables.set("GPU_COUNT", job.topology.gpus());
    let Some((prefill, decode)) = job.topology.pair() else {
        variables.sizes(Role::Agg, job.topology.lead());
        return;
    };
    variables.sizes(Role::Prefill, prefill);
    variables.sizes(Role::Decode, &decode);
    variables.set("PREFILL_NUM_WORKERS", prefill.count);
    variables.set("DECODE_NUM_WORKERS", decode.count);
}
