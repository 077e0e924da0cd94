//! `infersweep results`.

mod reference;

use std::path::Path;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Ran, infersweep, read_json, run, write};

/// `results process` with nothing but `variables` in its environment.
fn process(dir: &Path, variables: &Value) -> Ran {
    let variables = variables
        .as_object()
        .unwrap()
        .iter()
        .map(|(name, value)| (name, value.as_str().unwrap()));
    infersweep(dir, &["results", "process"])
        .env_clear()
        .envs(variables)
        .output()
        .unwrap()
        .into()
}

/// A raw result of one request, and the variables of its job.
fn single_node(dir: &Path) -> Value {
    let raw = json!({
        "model_id": "lab/model", "max_concurrency": 1, "completed": 1, "duration": 4.0,
        "benchmark_start_time_unix": 1_787_000_000.0, "benchmark_end_time_unix": 1_787_000_004.0,
        "total_input_tokens": 300, "total_output_tokens": 100,
        "total_token_throughput": 100.0, "output_throughput": 25.0,
        "median_tpot_ms": 40.0, "std_tpot_ms": 0.0,
    });
    write(dir, "r.json", raw.to_string());
    json!({
        "RESULT_FILENAME": "r", "RUNNER_TYPE": "h200", "FRAMEWORK": "vllm", "PRECISION": "fp8",
        "SPEC_DECODING": "none", "MODEL_PREFIX": "model", "IMAGE": "engine:1", "ISL": "300",
        "OSL": "100", "DISAGG": "false", "TP": "1", "EP_SIZE": "1", "DP_ATTENTION": "false",
    })
}

#[test]
fn a_record_is_made_and_collected_without_the_files_around_it() {
    let dir = TempDir::new().unwrap();
    let results = dir.path().join("results/bmk_r");
    let record = process(&results, &single_node(&results))
        .exits(0)
        .says("telemetry_file_missing")
        .json();
    assert_eq!(
        (
            &record["median_intvty"],
            &record["std_tpot"],
            record.get("std_intvty")
        ),
        (&json!(25.0), &json!(0.0), None)
    );

    run(dir.path(), &["results", "collect", "results/", "bmk"])
        .exits(0)
        .says("skipped results/bmk_r/r.json");
    assert_eq!(read_json(dir.path().join("agg_bmk.json")), json!([record]));
}

#[test]
fn nvidia_smis_times_are_local_and_amds_counter_checks_the_samples() {
    let dir = TempDir::new().unwrap();
    let mut variables = single_node(dir.path());
    let lines: String = (19..=25)
        .map(|second| format!("2026/08/17 22:53:{second}.000, 0, 500.00 W\n"))
        .collect();
    write(
        dir.path(),
        "gpu_metrics.csv",
        format!("timestamp, index, power.draw [W]\n{lines}"),
    );
    for (when, joules) in [("start", 1000), ("end", 4000)] {
        write(
            dir.path(),
            &format!("gpu_metrics_energy_{when}.csv"),
            format!("gpu,total_energy_consumption\n0,{joules}\n"),
        );
    }
    (variables["REQUIRE_POWER"], variables["TZ"]) = (json!("1"), json!("EET-2"));
    assert_eq!(
        process(dir.path(), &variables).exits(0).json()["joules_per_total_token"],
        5.0
    );
    assert_eq!(
        read_json(dir.path().join("power_validation_r.json"))["accumulator_check"]["relative_error"],
        0.0
    );

    variables["TZ"] = json!("UTC");
    process(dir.path(), &variables)
        .exits(1)
        .says("REQUIRE_POWER is set");
}

#[test]
fn every_problem_of_the_environment_is_named_at_once() {
    let dir = TempDir::new().unwrap();
    let mut variables = single_node(dir.path());
    variables["TP"] = json!("0");
    variables
        .as_object_mut()
        .unwrap()
        .retain(|name, _| name != "ISL" && name != "IMAGE");
    process(dir.path(), &variables)
        .exits(2)
        .says("IMAGE, ISL")
        .says("TP must be a whole number of at least 1");
    assert!(!dir.path().join("agg_r.json").exists());
}
