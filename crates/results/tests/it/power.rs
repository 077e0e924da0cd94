use std::path::Path;

use infersweep_config_model::{Topology, Worker};
use infersweep_results::{Marks, NodeSamples, Record, Role, Setup, process};
use serde_json::{Value, json};

use crate::fixtures::{job, raw, write};

/// GPU 0 is the deployment's. GPU 1 is someone else's, and unreadable.
fn node(dir: &Path, role: Role, watts: u32, times: impl Iterator<Item = u32>) -> NodeSamples {
    let lines: String = times
        .map(|time| format!("{time},0,{watts}\n{time},1,N/A\n"))
        .collect();
    let file = dir.join(format!("{}.csv", role.as_str()));
    write(&file, format!("timestamp,gpu,power_w\n \n,,\n{lines}10"));
    NodeSamples {
        file,
        gpus: vec![(0, role)],
    }
}

fn measure(nodes: &[NodeSamples]) -> Record {
    let job = job(Topology::disaggregated(Worker::new(1, 1), Worker::new(1, 1)).unwrap());
    Record::fixed(
        &Setup::of_job(&job, None, Marks::default()),
        4,
        "test",
        &raw(1000.0, 10.0),
        nodes,
    )
    .unwrap()
}

#[test]
fn energy_is_that_of_the_deployments_own_gpus_on_every_node() {
    let dir = tempfile::tempdir().unwrap();
    let record = measure(&[
        node(dir.path(), Role::Prefill, 600, 995..1015),
        node(dir.path(), Role::Decode, 400, 995..1015),
    ]);
    let figure = |name: &str| record.json()[name].as_f64().unwrap();
    assert_eq!(figure("total_gpu_energy_j"), 10_000.0);
    assert_eq!(figure("avg_power_w"), 500.0);
    assert_eq!(figure("prefill_joules_per_input_token"), 0.75);
    assert_eq!(figure("decode_joules_per_output_token"), 2.0);
    assert_eq!(record.point().joules_per_token, Some(1.0));

    record.write(dir.path(), "r").unwrap();
    let validation = std::fs::read(dir.path().join("power_validation_r.json")).unwrap();
    assert_eq!(
        serde_json::from_slice::<Value>(&validation).unwrap()["per_gpu_energy_j"]["node1/0"],
        4000.0
    );
}

#[test]
fn a_quoted_time_or_a_count_with_a_point_gives_the_same_energy() {
    let dir = tempfile::tempdir().unwrap();
    let mut result = raw(1000.0, 10.0);
    (result["duration"], result["completed"]) = (json!("10.0"), json!(100.0));
    (result["model_id"], result["max_concurrency"]) = (json!("lab/model"), json!(4));
    write(&dir.path().join("r.json"), result);
    let lines: String = (995..1015).map(|time| format!("{time},0,500\n")).collect();
    write(
        &dir.path().join("gpu_metrics.csv"),
        format!("timestamp,gpu,power_w\n{lines}"),
    );
    let variables = json!({
        "RESULT_FILENAME": "r", "RUNNER_TYPE": "h200", "FRAMEWORK": "vllm", "PRECISION": "fp8",
        "SPEC_DECODING": "none", "MODEL_PREFIX": "model", "IMAGE": "engine:1", "ISL": "80",
        "OSL": "20", "DISAGG": "false", "TP": "1", "EP_SIZE": "1", "DP_ATTENTION": "false",
    });
    let processed = process(dir.path(), &|name| {
        variables[name].as_str().map(String::from)
    });
    assert_eq!(
        processed.unwrap().record.point().joules_per_token,
        Some(0.5)
    );
}

#[test]
fn a_node_that_was_not_sampled_throughout_voids_the_figure() {
    let dir = tempfile::tempdir().unwrap();
    let problems = |decode: Option<NodeSamples>| {
        let nodes: Vec<_> = [node(dir.path(), Role::Prefill, 600, 995..1015)]
            .into_iter()
            .chain(decode)
            .collect();
        let record = measure(&nodes);
        assert_eq!(
            (
                record.json()["power_valid"].as_u64(),
                record.json().get("avg_power_w")
            ),
            (Some(0), None)
        );
        record.power_problems().join(" ")
    };
    let decode = |times: Vec<u32>| Some(node(dir.path(), Role::Decode, 400, times.into_iter()));
    assert_eq!(
        problems(decode((995..1009).collect())),
        "benchmark_window_not_bracketed"
    );
    assert_eq!(
        problems(decode((995..1003).chain(1006..1015).collect())),
        "sampling_gap_exceeded"
    );
    assert_eq!(problems(None), "expected_gpu_count_mismatch");
    let no_gpu = NodeSamples {
        file: dir.path().join("absent.csv"),
        gpus: vec![(0, Role::Decode)],
    };
    assert_eq!(
        problems(Some(no_gpu)),
        "telemetry_file_missing expected_gpu_count_mismatch"
    );
}
