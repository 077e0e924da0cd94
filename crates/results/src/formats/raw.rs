//! The result files of load generators: `infersweep bench`, `vllm bench serve`, SGLang's
//! `bench_serving` and aiperf.

use std::path::Path;

use infersweep_config_model::Sizes;
use infersweep_measurement::{Figures, Measurement};
use infersweep_source::Loose;
use serde_json::{Value, json};

use super::aiperf;
use crate::fields::OURS;
use crate::record::measured;
use crate::{Layout, Marks, Point, Pool, Setup, Workload};

/// A record has its figures for each GPU, or under our own key.
pub(crate) fn is_raw(row: &Value) -> bool {
    let totals = ["output_throughput", "total_token_throughput"];
    let has_totals = totals.iter().any(|key| !row[key].is_null());
    (has_totals && row["conc"].is_null()) || aiperf::is_summary(row)
}

/// The point that `raw` describes. Its lengths are the means of those that ran, and it has GPUs only
/// if the file has a label `gpus`.
pub(crate) fn point(raw: Value, file: &Path) -> Result<Point, String> {
    let raw = match aiperf::is_summary(&raw) {
        true => aiperf::as_vllm(&raw)?,
        false => with_vllm_names(raw),
    };
    let measurement = Measurement::from_json(&raw).map_err(|error| error.to_string())?;
    let Figures::Fixed(totals) = &measurement.figures else {
        return Err("the client's result has no totals".into());
    };
    let mean = |tokens: Option<u64>| {
        let mean = tokens? as f64 / totals.completed?.max(1) as f64;
        Some(mean.round() as u32)
    };
    let lengths = mean(totals.input_tokens).zip(mean(totals.output_tokens));
    let (isl, osl) = lengths.ok_or(
        "the client's result lacks `completed`, `total_input_tokens` or `total_output_tokens`",
    )?;
    let setup = setup(&raw, Workload::Fixed { isl, osl });
    let fields = measured::fields(&setup, totals.concurrency.unwrap_or(0), &measurement);
    let mut row = Value::from(fields.map_err(|error| error.to_string())?);

    let mut ours = measured::ours(&measurement, Some((&setup, "")));
    // With the means for lengths, Little's law holds whatever their spread.
    let load = json!({
        "request_rate": raw["request_rate"], "input_len": isl, "output_len": osl, "range_ratio": 1,
    });
    ours.insert("load".into(), load);
    row[OURS] = ours.into();
    row["date"] = raw["date"].clone();
    // Earlier clients wrote this key with a colon.
    let goodput = raw.get("request_goodput").or(raw.get("request_goodput:"));
    row["request_goodput"] = json!(goodput);
    Point::of_record(&row, Some(file))
}

/// Users add labels with `--label` and `--metadata`. `backend` is left out: it names a protocol.
fn setup(raw: &Value, workload: Workload) -> Setup {
    let label = |key: &str| raw[key].word().unwrap_or_default();
    let server = &raw["server_info"];
    let models = [&raw["model_id"], &raw["model"], &server["model_path"]];
    let model = models.into_iter().find_map(Loose::word).unwrap_or_default();
    Setup {
        config: raw["label"].word().or(raw["tag"].word()),
        hardware: label("hw"),
        image: label("image"),
        model_prefix: model.clone(),
        model,
        framework: label("framework"),
        precision: label("precision"),
        spec_decoding: "none".into(),
        disagg: false,
        recipe_fingerprint: String::new(),
        router: None,
        kv_p2p_transfer: None,
        workload,
        layout: Layout::Single(Pool {
            gpus: raw["gpus"].count().unwrap_or(0),
            ..Pool::new(0, Sizes::default())
        }),
        marks: Marks::default(),
        params: Default::default(),
    }
}

/// SGLang has its own name for the latency, and gives the throughput in parts.
fn with_vllm_names(raw: Value) -> Value {
    let parts = (raw["input_throughput"].number()).zip(raw["output_throughput"].number());
    let Value::Object(fields) = raw else {
        return raw;
    };
    let rename = |(key, value): (String, Value)| (key.replace("_e2e_latency_", "_e2el_"), value);
    let mut raw: Value = fields.into_iter().map(rename).collect();
    if raw["total_token_throughput"].is_null() {
        raw["total_token_throughput"] = json!(parts.map(|(input, output)| input + output));
    }
    raw
}
