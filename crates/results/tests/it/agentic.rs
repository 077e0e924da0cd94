use infersweep_results::{Record, Report, Workload, agentic};
use serde_json::{Value, json};

use crate::fixtures::{single, write};

/// One warm-up, and two requests that take ten seconds together, on four GPUs.
fn replayed(framework: &str, metrics: Value) -> Record {
    let dir = tempfile::tempdir().unwrap();
    let line = |phase: &str, start: u64, end: u64| {
        let request = json!({
            "metadata": {"benchmark_phase": phase, "request_start_ns": start * 1_000_000_000, "request_end_ns": end * 1_000_000_000},
            "metrics": {
                "request_latency": {"value": 5000}, "full_response_inter_token_latency": 20,
                "input_sequence_length": 1900, "output_sequence_length": 100,
                "time_to_first_token": 300, "inter_token_latency": 19, "expected_output_length": 101,
            },
        });
        format!("{request}\n")
    };
    write(
        &dir.path().join("profile_export.jsonl"),
        line("warmup", 1, 6) + &line("profiling", 10, 15) + &line("profiling", 15, 20),
    );
    write(
        &dir.path().join("server_metrics_export.json"),
        json!({"metrics": metrics}),
    );
    write(
        &dir.path().join("profile_export_aiperf.json"),
        json!({
            "simulated": true, "theoretical_prefix_cache_hit": {"avg": 0.9},
            "metadata": {"dataset": {"name": "traces"}}, "infersweep": {"seed": 1},
        }),
    );
    let mut setup = single(4);
    setup.framework = framework.into();
    setup.workload = Workload::Agentic {
        kv_offloading: "none".into(),
        kv_offload_backend: None,
        cpu_dram_gb: 0,
    };
    let measurement = agentic::read(dir.path(), &[]).unwrap();
    let record = Record::measured(&setup, 2, "test", &measurement, &[]).unwrap();
    #[allow(deprecated, reason = "the released types must give the same record")]
    let released = Record::agentic(
        &setup,
        2,
        "test",
        &agentic::Replay::read(dir.path()).unwrap(),
        &[],
    );
    assert_eq!(released.unwrap(), record);
    record
}

fn series(stats: &[Value]) -> Value {
    json!({"series": stats.iter().map(|stats| json!({"stats": stats})).collect::<Value>()})
}

#[test]
fn a_replay_gives_a_point_on_axes_of_its_own() {
    let metrics = json!({
        "vllm:prefix_cache_hits": series(&[json!({"total": 100}), json!({"total": 500})]),
        "vllm:prefix_cache_queries_total": series(&[json!({"total": 200}), json!({"total": 600})]),
        "vllm:num_requests_waiting": series(&[json!({"avg": 1.5, "max": 4}), json!({"avg": 1, "max": 3})]),
    });
    let record = replayed("vllm", metrics);
    let point = record.point();
    assert_eq!(
        (
            point.throughput,
            point.interactivity,
            point.e2e_interactivity
        ),
        (Some(100.0), Some(50.0), Some(20.0))
    );
    assert_eq!(point.cache_hit_rate, Some(0.75));
    assert_eq!(
        record.json()["server_metrics"]["queue"],
        json!({"mean_waiting": 2.5, "max_waiting_per_worker": 4})
    );
    assert!(
        Report::of(vec![record], Vec::new())
            .html()
            .contains("Throughput against end-to-end interactivity")
    );
}

#[test]
fn sglangs_figures_are_read_behind_dynamo_too() {
    let cached = |tier: &str, total: u32| json!({"labels": {"cache_source": tier}, "stats": {"total": total}});
    let metrics = json!({
        "sglang:prompt_tokens": series(&[json!({"total": 1000})]),
        "sglang:cached_tokens": {"series": [cached("device", 600), cached("host", 300)]},
        "dynamo_frontend_input_sequence_tokens": series(&[json!({"sum": 990})]),
    });
    let record = replayed("dynamo-sglang", metrics);
    let server = &record.json()["server_metrics"];
    let rates = ["gpu", "cpu", "overall"]
        .map(|tier| server["cache"][format!("{tier}_cache_hit_rate")].as_f64());
    assert_eq!(rates, [0.6, 0.3, 0.9].map(Some));
    assert_eq!(
        (&server["adapter"], &server["tokens"]["prompt_total"]),
        (&json!("dynamo-sglang"), &json!(990))
    );
}

#[test]
fn offloading_is_read_under_vllms_older_and_newer_names() {
    for [usage, bytes] in [
        [
            "vllm:cpu_kv_cache_usage_perc",
            "vllm:kv_offload_bytes_gpu_to_cpu",
        ],
        [
            "vllm:kv_offload_cpu_cache_usage_perc",
            "vllm:kv_offload_store_bytes",
        ],
    ] {
        let metrics = json!({
            usage: series(&[json!({"avg": 0.25, "max": 0.5})]),
            bytes: series(&[json!({"total": 4096})]),
        });
        let record = replayed("vllm", metrics);
        let server = &record.json()["server_metrics"];
        assert_eq!(server["kv_cache"]["cpu_usage_pct"], 0.5);
        assert_eq!(
            server["kv_offload"]["bytes_gpu_to_cpu"].as_f64(),
            Some(4096.0)
        );
    }
}
