//! Replayed agentic traces: from per-request records to InferenceX's agentic result.
//!
//! The input has the shape of aiperf's exports, so either client's files can be read.

mod capacity;
mod metrics;
mod request;
mod server;

use std::path::{Path, PathBuf};

use infersweep_measurement as measurement;
use infersweep_source::Loose;
use serde_json::{Value, json};

pub use capacity::kv_cache_tokens;
pub use request::Request;
pub use server::ServerMetrics;

use crate::fields::{OURS, Object, object, rounded};
use crate::power::{self, NodeSamples};
use crate::{Error, Record, Result, Setup, files, record};
use metrics::Profile;

/// What a client recorded while it replayed traces at one concurrency.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Replay {
    /// Every request, warm-ups and failures included.
    pub requests: Vec<Request>,
    /// The share of prompt blocks that had been sent before, from 0 to 1.
    pub theoretical_cache_hit_rate: Option<f64>,
    /// What the engine's Prometheus endpoints showed.
    pub server_metrics: ServerMetrics,
    /// The tokens that the workers' KV caches hold. It replaces the figure in `server_metrics`.
    pub kv_cache_tokens: Option<u64>,
    /// The client's audit of itself.
    pub audit: Option<Value>,
    /// Where the traces came from.
    pub dataset: Option<Value>,
    /// Whether the client saw that the engine was the simulator, or cut the load down.
    pub marks: crate::Marks,
}

impl Replay {
    /// Reads `profile_export.jsonl` in `dir`, and `profile_export_aiperf.json` and
    /// `server_metrics_export.json` if they are there.
    pub fn read(dir: &Path) -> Result<Self> {
        let optional = |name: &str| Some(dir.join(name)).filter(|path| path.exists());
        let summary =
            optional("profile_export_aiperf.json").map(|path| files::json::<Value>(&path));
        let summary = summary.transpose()?.unwrap_or_default();
        let server = optional("server_metrics_export.json").map(|path| files::json(&path));
        let if_object = |value: &Value| value.is_object().then(|| value.clone());
        Ok(Self {
            requests: files::json_lines(&dir.join(REQUESTS_FILE))?,
            theoretical_cache_hit_rate: hit_rate(&summary["theoretical_prefix_cache_hit"]),
            server_metrics: server.transpose()?.unwrap_or_default(),
            kv_cache_tokens: None,
            audit: if_object(&summary[OURS]),
            dataset: if_object(&summary["metadata"]["dataset"]),
            marks: crate::Marks::of_file(&summary),
        })
    }

    /// Takes `kv_cache_tokens` from the logs of vLLM or SGLang workers, where they state it.
    pub fn read_worker_logs(&mut self, logs: &[PathBuf]) {
        self.kv_cache_tokens = kv_cache_tokens(logs);
    }

    pub(crate) fn window(&self) -> power::Window {
        Profile::of(&self.requests).window()
    }

    pub(crate) fn fields(&self, setup: &Setup, conc: u32) -> Result<Object> {
        if !setup.workload.is_agentic() {
            return Err(Error::Unusable(
                "a replay needs an agentic job, not a fixed-length one".into(),
            ));
        }
        let profile = Profile::of(&self.requests);
        let mut server = self.server_metrics.summary(&setup.framework, &profile);
        if let Some(tokens) = self.kv_cache_tokens {
            server["kv_cache"]["gpu_total_tokens"] = tokens.into();
        }
        let mut setup = setup.clone();
        setup.marks.simulated |= self.marks.simulated;
        setup.marks.quick |= self.marks.quick;
        let mut figures = json!({
            "num_requests_total": self.requests.len(),
            "num_requests_successful": profile.len(),
            "request_accounting": metrics::accounting(&self.requests),
            "request_metrics": profile.metrics(setup.layout.gpus(), self.theoretical_cache_hit_rate),
            "server_metrics": server,
            "kv_cache_pool_tokens": server["kv_cache"]["gpu_total_tokens"],
        });
        round(&mut figures);
        if server["present"] == false {
            figures["warnings"] = json!(["server_metrics_export.json missing or empty"]);
        }
        let mut fields = setup.record_fields(conc);
        if let Some(dataset) = &self.dataset {
            fields.insert("dataset".into(), dataset.clone());
        }
        fields.extend(object(figures));
        Ok(fields)
    }
}

impl From<&measurement::Replay> for Replay {
    fn from(replay: &measurement::Replay) -> Self {
        Self {
            requests: replay.requests.iter().map(Request::from).collect(),
            theoretical_cache_hit_rate: replay.theoretical_cache_hit_rate,
            server_metrics: ServerMetrics::from(replay.server_metrics.clone()),
            kv_cache_tokens: replay.kv_cache_tokens,
            dataset: replay.dataset.clone(),
            ..Self::default()
        }
    }
}

pub(crate) const REQUESTS_FILE: &str = "profile_export.jsonl";

impl Record {
    /// The record of a replay that was read from the files of `client`. `power` is empty where none was sampled.
    pub fn agentic(
        setup: &Setup,
        conc: u32,
        client: &str,
        replay: &Replay,
        power: &[NodeSamples],
    ) -> Result<Self> {
        let ours = record::ours(
            replay.audit.as_ref().unwrap_or(&Value::Null),
            Some((setup, client)),
        );
        let power = power::of_nodes(power, &replay.window(), &setup.layout);
        Self::assemble(replay.fields(setup, conc)?, ours, power)
    }
}

fn hit_rate(metric: &Value) -> Option<f64> {
    if let (Some(hits), Some(blocks)) = (metric["sum"].number(), metric["count"].positive()) {
        return Some(hits / blocks);
    }
    let scale = if metric["unit"].word().as_deref() == Some("%") {
        100.0
    } else {
        1.0
    };
    Some(metric["avg"].number()? / scale)
}

/// Five decimals, and whole numbers without a point, as InferenceX writes them.
fn round(value: &mut Value) {
    match value {
        Value::Object(fields) => fields.values_mut().for_each(round),
        Value::Array(items) => items.iter_mut().for_each(round),
        Value::Number(number) if number.is_f64() => {
            let near = rounded(number.as_f64().unwrap_or_default(), 5);
            let whole = near.fract() == 0.0 && (1.0..1e18).contains(&near.abs());
            *value = if whole {
                json!(near as i64)
            } else {
                json!(near)
            };
        }
        _ => {}
    }
}
