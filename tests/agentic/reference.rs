//! Real traces, and a real frontend.

use std::path::Path;

use serde_json::Value;

use super::lines;
use crate::support::{Sim, history, read_json, run, shared, shared_lines};

fn bench(flags: &str) -> String {
    let traces = shared("agentx");
    let fixed = ["bench", "--traces", traces.to_str().unwrap()];
    let args: Vec<_> = fixed.into_iter().chain(flags.split_whitespace()).collect();
    run(Path::new("."), &args).exits(0).stdout
}

#[test]
#[ignore = "needs INFERSWEEP_SHARED"]
fn all_reference_layouts_match() {
    let (ours, expected) = (
        lines(&bench("--print-layouts")),
        shared_lines("agentx/layouts.jsonl"),
    );
    assert_eq!((ours.len(), expected.len()), (250, 250));
    for (ours, expected) in ours.iter().zip(&expected) {
        assert_eq!(ours, expected);
    }
}

/// The theoretical hit rate and the simulator's, in points.
fn hit_rates(cache_tokens: &str) -> (f64, f64) {
    let sim = Sim::start(&["--speed", "20", "--cache-tokens", cache_tokens]);
    let load = "--quick --plays 20 --max-concurrency 5 --think-scale 0 --json";
    let summary: Value = lines(&bench(&format!("--base-url {} {load}", sim.url))).remove(0);
    let theoretical = summary["theoretical_prefix_cache_hit"]["avg"].as_f64();
    let measured = summary["infersweep"]["reported_cache_hit_rate"].as_f64();
    (theoretical.unwrap(), measured.unwrap() * 100.0)
}

#[test]
#[ignore = "needs INFERSWEEP_SHARED"]
fn a_large_cache_hits_as_theory_says_and_a_small_one_less() {
    let (theoretical, measured) = hit_rates("100000000");
    assert!(
        (theoretical - measured).abs() < 2.0,
        "{theoretical} {measured}"
    );
    let (theoretical, measured) = hit_rates("4000");
    assert!(measured < theoretical - 20.0, "{theoretical} {measured}");
}

#[test]
#[ignore = "needs INFERSWEEP_SHARED"]
fn a_real_agentic_job_runs_on_the_simulator() {
    let (project, traces) = (history("main"), shared("agentx"));
    let command = "run qwen3.5-fp4-gb300-dynamo-sglang-agentic-agg --conc 24 --simulate --quick \
                   --no-evals --out out --traces";
    let args: Vec<_> = command.split_whitespace().chain(traces.to_str()).collect();
    run(project.path(), &args).exits(0);
    let record = &read_json(project.path().join("out/agg_bmk.json"))[0];
    let theoretical = record["request_metrics"]["cache"]["theoretical_cache_hit_rate"].as_f64();
    let at_the_worker = record["server_metrics"]["cache"]["gpu_cache_hit_rate"].as_f64();
    let gap = theoretical.unwrap() - at_the_worker.unwrap();
    assert!(gap.abs() < 0.02, "{record}");
    assert_eq!(record["quick"], true);
}
