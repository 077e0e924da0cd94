//! Replayed agentic traces: from per-request records to InferenceX's agentic result.
//!
//! The input has the shape of aiperf's exports, so either client's files can be read.

mod capacity;
mod deprecated;
mod metrics;
mod server;

use std::path::{Path, PathBuf};

use infersweep_measurement::{self as measurement, Figures, Measurement};
use infersweep_source::Loose;
use serde_json::{Value, json};

pub use capacity::kv_cache_tokens;
#[allow(deprecated, reason = "they were released")]
pub use deprecated::{Replay, Request};
pub use server::ServerMetrics;

use crate::fields::{Object, object, rounded};
use crate::power::Window;
use crate::{Error, Result, Setup, files};
use metrics::Profile;

pub(crate) const REQUESTS_FILE: &str = "profile_export.jsonl";

/// Reads the replay in `dir`: `profile_export.jsonl`, and `profile_export_aiperf.json` and
/// `server_metrics_export.json` if they are there. `worker_logs` give its [`kv_cache_tokens`].
pub fn read(dir: &Path, worker_logs: &[PathBuf]) -> Result<Measurement> {
    let optional = |name: &str| Some(dir.join(name)).filter(|path| path.exists());
    let summary = optional("profile_export_aiperf.json").map(|path| files::json(&path));
    let summary: Value = summary.transpose()?.unwrap_or_default();
    let server = optional("server_metrics_export.json").map(|path| files::json(&path));
    let mut replay = measurement::Replay::default();
    replay.requests = files::json_lines(&dir.join(REQUESTS_FILE))?;
    replay.theoretical_cache_hit_rate = hit_rate(&summary["theoretical_prefix_cache_hit"]);
    replay.server_metrics = server
        .transpose()?
        .map(|it: ServerMetrics| it.metrics)
        .unwrap_or_default();
    replay.kv_cache_tokens = kv_cache_tokens(worker_logs);
    replay.dataset = Some(summary["metadata"]["dataset"].clone()).filter(Value::is_object);
    Ok(Measurement::of_file(Figures::Replay(replay), &summary))
}

pub(crate) fn window(replay: &measurement::Replay) -> Window {
    Profile::of(&replay.requests).window()
}

/// InferenceX's fields for a replay.
pub(crate) fn fields(setup: &Setup, conc: u32, replay: &measurement::Replay) -> Result<Object> {
    if !setup.workload.is_agentic() {
        return Err(Error::Unusable(
            "a replay needs an agentic job, not a fixed-length one".into(),
        ));
    }
    let profile = Profile::of(&replay.requests);
    let metrics = replay.server_metrics.clone();
    let mut server = ServerMetrics { metrics }.summary(&setup.framework, &profile);
    if let Some(tokens) = replay.kv_cache_tokens {
        server["kv_cache"]["gpu_total_tokens"] = tokens.into();
    }
    let mut figures = json!({
        "num_requests_total": replay.requests.len(),
        "num_requests_successful": profile.len(),
        "request_accounting": metrics::accounting(&replay.requests),
        "request_metrics": profile.metrics(setup.layout.gpus(), replay.theoretical_cache_hit_rate),
        "server_metrics": server,
        "kv_cache_pool_tokens": server["kv_cache"]["gpu_total_tokens"],
    });
    round(&mut figures);
    if server["present"] == false {
        figures["warnings"] = json!(["server_metrics_export.json missing or empty"]);
    }
    let mut fields = setup.record_fields(conc);
    if let Some(dataset) = &replay.dataset {
        fields.insert("dataset".into(), dataset.clone());
    }
    fields.extend(object(figures));
    Ok(fields)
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
