//! aiperf's summary, `profile_export_aiperf.json`.

use infersweep_source::Loose;
use serde_json::{Value, json};

use crate::fields::OURS;

/// aiperf's latencies, with vLLM's names for them. Its inter-token latency is per request.
const LATENCIES: [(&str, &str); 4] = [
    ("time_to_first_token", "ttft"),
    ("inter_token_latency", "tpot"),
    ("inter_chunk_latency", "itl"),
    ("request_latency", "e2el"),
];

pub(super) fn is_summary(row: &Value) -> bool {
    row["request_throughput"]["unit"].is_string()
}

/// The summary in the shape of `vllm bench serve`'s result.
pub(super) fn as_vllm(summary: &Value) -> Result<Value, String> {
    let mean = |metric: &str| summary[metric]["avg"].number();
    let need = |metric: &str| mean(metric).ok_or(format!("aiperf's summary has no `{metric}`"));
    let (requests, rate) = (need("request_count")?, need("request_throughput")?);
    let (isl, osl) = (
        need("input_sequence_length")?,
        need("output_sequence_length")?,
    );
    let config = &summary["input_config"];
    // Later versions have phases in place of `loadgen`.
    let mut phases = config["phases"].items().iter();
    let load = phases.rfind(|phase| phase["kind"] != "warmup" && phase["name"] != "warmup");
    let load = load.unwrap_or(&config["loadgen"]);
    let models = [
        &config["models"]["items"][0]["name"],
        &config["endpoint"]["model_names"][0],
    ];
    let mut raw = json!({
        "date": summary["end_time"], "model_id": models.into_iter().find_map(Loose::word),
        "max_concurrency": load["concurrency"],
        "request_rate": load["rate"].number().or(load["request_rate"].number()),
        "completed": requests, "failed": mean("error_request_count").unwrap_or(0.0),
        "total_input_tokens": (requests * isl).round(),
        "total_output_tokens": (requests * osl).round(),
        "request_throughput": rate, "output_throughput": rate * osl,
        "total_token_throughput": rate * (isl + osl), "request_goodput": mean("goodput"),
        OURS: {"measured_by": "aiperf", "partial": summary["was_cancelled"]},
    });
    for (theirs, ours) in LATENCIES {
        let Some(statistics) = summary[theirs].as_object() else {
            continue;
        };
        if summary[theirs]["unit"] != "ms" {
            return Err(format!("aiperf's `{theirs}` is not in milliseconds"));
        }
        for (statistic, value) in statistics {
            let statistic = match statistic.as_str() {
                "avg" => "mean",
                "p50" => "median",
                percentile if percentile.starts_with('p') => percentile,
                _ => continue,
            };
            raw[format!("{statistic}_{ours}_ms")] = value.clone();
        }
    }
    Ok(raw)
}
