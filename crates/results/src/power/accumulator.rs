//! AMD's energy counter as a check on the samples. It is advice, and never changes a verdict.

use std::path::Path;

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::smi::{self, Telemetry};
use crate::files;

const TOLERANCE: f64 = 0.05;

/// Compares all of `samples` with the `amd-smi metric -E` snapshots beside it. Null without any.
pub(super) fn check(samples: &Path) -> Value {
    let stem = samples.file_stem().unwrap_or_default().to_string_lossy();
    let beside = |when: &str| samples.with_file_name(format!("{stem}_energy_{when}.csv"));
    if !beside("start").is_file() && !beside("end").is_file() {
        return Value::Null;
    }
    let read = |when: &str| {
        let fault = if beside(when).is_file() {
            "unparseable"
        } else {
            "missing"
        };
        snapshot(&beside(when)).ok_or_else(|| format!("{fault}_{when}_snapshot"))
    };
    let (start, end) = match (read("start"), read("end")) {
        (Ok(start), Ok(end)) => (start, end),
        (Err(reason), _) | (_, Err(reason)) => return json!({"available": false, "reason": reason}),
    };
    let deltas: IndexMap<_, _> = start
        .iter()
        .filter_map(|(id, from)| Some((id, end.get(id)? - from)))
        .collect();
    let mut unmatched: Vec<_> = start
        .keys()
        .chain(end.keys())
        .filter(|id| !deltas.contains_key(id))
        .collect();
    unmatched.sort_by_cached_key(|id| smi::gpu_order(id));
    let negative: Vec<_> = deltas
        .iter()
        .filter(|(_, delta)| **delta < 0.0)
        .map(|(id, _)| id)
        .collect();

    let mut stream = Telemetry::read(samples, f64::MIN..=f64::MAX, None).gpus;
    stream.retain(|id, _| deltas.contains_key(id));
    let (mut sampled, mut first, mut last) = (0.0, f64::MAX, f64::MIN);
    for series in stream.values() {
        if let (Some(from), Some(to)) = (series.first_time(), series.last_time()) {
            sampled += series
                .integrate(from, to)
                .map_or(0.0, |integral| integral.joules);
            (first, last) = (first.min(from), last.max(to));
        }
    }
    let counted: f64 = deltas.values().sum();
    let error = (counted > 0.0).then(|| (counted - sampled).abs() / counted);
    json!({
        "available": true, "accumulator_delta_j": counted, "integrated_stream_j": sampled,
        "relative_error": error,
        "within_tolerance": negative.is_empty() && error.is_some_and(|error| error <= TOLERANCE),
        "tolerance": TOLERANCE, "per_gpu_delta_j": deltas,
        "integrated_gpu_ids": stream.keys().collect::<Vec<_>>(), "unmatched_gpus": unmatched,
        "negative_delta_gpus": negative, "stream_span_s": (last - first).max(0.0),
    })
}

fn snapshot(path: &Path) -> Option<IndexMap<String, f64>> {
    #[derive(serde::Deserialize)]
    struct Row {
        gpu: String,
        total_energy_consumption: f64,
    }
    let text = files::text(path).ok()?;
    let rows = smi::reader(&text).into_deserialize::<Row>().flatten();
    let rows = rows.filter(|row| !row.gpu.is_empty() && row.total_energy_consumption.is_finite());
    let mut joules: IndexMap<_, _> = rows
        .map(|row| (row.gpu, row.total_energy_consumption))
        .collect();
    joules.sort_by_cached_key(|id, _| smi::gpu_order(id));
    (!joules.is_empty()).then_some(joules)
}
