//! The answers of InferenceX's own programs.

use std::path::Path;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::process;
use crate::support::{read_json, run, shared_lines, write};

/// The same keys, and numbers within 1e-9.
#[track_caller]
fn assert_close(ours: &Value, theirs: &Value, place: &str) {
    match (ours, theirs) {
        (Value::Number(a), Value::Number(b)) => {
            let (a, b) = (a.as_f64().unwrap(), b.as_f64().unwrap());
            assert!((a - b).abs() <= 1e-9, "{place}: {a} is not {b}");
        }
        (Value::Object(a), Value::Object(b)) => {
            let odd: Vec<_> = a
                .keys()
                .chain(b.keys())
                .filter(|key| a.contains_key(*key) != b.contains_key(*key))
                .collect();
            assert!(odd.is_empty(), "{place}: only one side has {odd:?}");
            a.iter()
                .for_each(|(key, a)| assert_close(a, &b[key], &format!("{place}.{key}")));
        }
        _ => assert_eq!(ours, theirs, "{place}"),
    }
}

fn folder_of(files: &Value) -> TempDir {
    let dir = TempDir::new().unwrap();
    for (name, content) in files.as_object().unwrap() {
        write(
            dir.path(),
            name,
            content
                .as_str()
                .map_or_else(|| content.to_string(), str::to_owned),
        );
    }
    dir
}

fn prepared(case: &Value) -> TempDir {
    let dir = folder_of(&case["files"]);
    write(dir.path(), "r.json", case["input"].to_string());
    dir
}

fn case(name: &str) -> Value {
    shared_lines("results/cases.jsonl")
        .into_iter()
        .find(|case| case["name"] == name)
        .unwrap()
}

#[test]
#[ignore = "needs INFERSWEEP_SHARED"]
fn records_and_power_match_process_result() {
    let mut cases = shared_lines("results/cases.jsonl");
    cases.retain(|case| case["tool"] == "process_result.py");
    assert_eq!(cases.len(), 17);
    for case in cases {
        let (dir, name) = (prepared(&case), case["name"].as_str().unwrap());
        let ran = process(dir.path(), &case["env"]);
        if name == "error-zero-std-tpot" {
            // Upstream divides by zero here.
            let record = ran.exits(0).json();
            assert!(record["median_intvty"].is_number() && record.get("std_intvty").is_none());
            continue;
        }
        ran.exits(case["exit_code"].as_i64().unwrap() as i32);
        for (file, expected) in [
            ("agg_r.json", "output"),
            ("power_validation_r.json", "power_validation"),
        ] {
            let path = dir.path().join(file);
            let written = if path.exists() {
                read_json(path)
            } else {
                Value::Null
            };
            assert_close(&written, &case[expected], &format!("{name}: {expected}"));
        }
    }
}

#[test]
#[ignore = "needs INFERSWEEP_SHARED"]
fn eval_rows_match_collect_eval_results() {
    let case = case("collect-evals");
    let dir = folder_of(&case["input"]);
    run(dir.path(), &["results", "collect", "eval_results/", "all"])
        .exits(0)
        .says("gpqa");
    let ours = read_json(dir.path().join("agg_eval_all.json"));
    let mut theirs = case["output"].as_array().unwrap().clone();
    theirs.sort_by_key(|row| {
        ours.as_array()
            .unwrap()
            .iter()
            .position(|other| other["source"] == row["source"])
    });
    // Upstream gives GPQA no score.
    for row in theirs.iter_mut().filter(|row| row["score"].is_null()) {
        (row["score"], row["score_se"]) =
            (row["em_flexible"].clone(), row["em_flexible_se"].clone());
        row["score_name"] = json!("em_flexible");
    }
    assert_eq!(ours, json!(theirs));
}

#[test]
#[ignore = "needs INFERSWEEP_SHARED"]
fn agentic_records_match_process_agentic_result() {
    let cases = shared_lines("results/agentic-cases.jsonl");
    assert_eq!(cases.len(), 2);
    for case in cases {
        let dir = folder_of(&case["files"]);
        process(dir.path(), &case["env"]).exits(0);
        assert_close(
            &read_json(dir.path().join("r.json")),
            &case["output"],
            case["name"].as_str().unwrap(),
        );
    }
}

#[test]
#[ignore = "needs INFERSWEEP_SHARED"]
fn a_dcgm_package_that_was_tampered_with_gives_no_figure() {
    let case = case("disagg-power-dcgm");
    let (manifest, samples, window) = (
        "LOGS/power/manifest.json",
        "LOGS/power/samples.csv",
        "LOGS/power/windows/my_result.json",
    );
    let edits = [
        (manifest, "\"aaaa", "\"bbbb", "producer_commit_mismatch"),
        (
            manifest,
            "\"complete\"",
            "\"running\"",
            "package_recompute_invalid",
        ),
        (
            manifest,
            "\"publication_valid\": true",
            "\"publication_valid\": false",
            "producer_verdict_mismatch",
        ),
        (
            manifest,
            "\"decode\"",
            "\"prefill\"",
            "topology_env_mismatch",
        ),
        (
            manifest,
            "\"het_group\": 1",
            "\"het_group\": 0",
            "topology_env_mismatch",
        ),
        (
            manifest,
            "\"gpu_index\": 0",
            "\"gpu_index\": -1",
            "manifest_malformed",
        ),
        (samples, ",311.0", ",-311.0", "package_recompute_invalid"),
        (
            samples,
            "GPU-node-d-1",
            "GPU-node-d-0",
            "package_recompute_invalid",
        ),
        (
            samples,
            "1,1001.0,",
            "1,1000.0,",
            "package_recompute_invalid",
        ),
        (window, "1060.0", "1059.0", "package_recompute_invalid"),
        (
            window,
            "\"my_result",
            "\"../my_result",
            "window_for_result_missing",
        ),
        (
            "r.json",
            "\"best_of\":1",
            "\"best_of\":2",
            "result_content_mismatch",
        ),
    ];
    for (file, from, to, reason) in edits {
        let dir = prepared(&case);
        replace(&dir.path().join(file), from, to);
        let record = process(dir.path(), &case["env"])
            .exits(0)
            .says(reason)
            .json();
        assert_eq!(
            (&record["power_valid"], record.get("avg_power_w")),
            (&json!(0), None),
            "{from}"
        );
    }
}

fn replace(path: &Path, from: &str, to: &str) {
    let text = std::fs::read_to_string(path).unwrap();
    assert!(text.contains(from), "no {from} in {}", path.display());
    std::fs::write(path, text.replace(from, to)).unwrap();
}
