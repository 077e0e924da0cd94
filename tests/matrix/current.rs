//! Rows and flags in the current dialect, and the stage before it.

use serde_json::json;

use super::{CURRENT, CURRENT_RUNNERS, MASTER, column, edited, matrix, project};
use crate::support::write;

const RECIPES: &str = "benchmarks/multi_node/srt-slurm-recipes/toy";

#[test]
fn an_aggregated_worker_is_written_as_a_pair() {
    let dir = project(CURRENT, CURRENT_RUNNERS);
    let rows = matrix(&dir, "test-config --config-keys toy-agentic");
    let expected = json!({
        "image": "toy/engine:1.0", "model": "toy/Toy-8B", "model-prefix": "toy",
        "precision": "bf16", "framework": "dynamo-vllm", "runner": "cluster:x100-a",
        "spec-decoding": "none", "scenario-type": "agentic-coding", "disagg": false,
        "prefill": {
            "num-worker": 1, "tp": 8, "pp": 1, "dcp-size": 1, "pcp-size": 1, "ep": 1,
            "dp-attn": false, "additional-settings": ["COLOUR=blue"],
        },
        "decode": {
            "num-worker": 0, "tp": 8, "pp": 1, "dcp-size": 1, "pcp-size": 1, "ep": 1,
            "dp-attn": false,
        },
        "conc": [4], "exp-name": "toy_p1x8_d0x8_conc4", "node-count": 2,
        "srt-recipe": format!("{RECIPES}/agg.yaml:override_small"),
        "kv-offloading": "none", "total-cpu-dram-gb": 0, "duration": 3600,
        "run-eval": true, "eval-conc": 4, "eval-framework": "lm-eval", "eval-suite": "",
    });
    assert_eq!(rows.exits(0).json()[1], expected);
}

#[test]
fn the_node_count_comes_from_the_recipe_when_there_is_one() {
    let dir = project(CURRENT, CURRENT_RUNNERS);
    let line = "test-config --config-keys toy-disagg";
    matrix(&dir, line).exits(0).says("toy/disagg.yaml");
    assert_eq!(column(&dir, line, "node-count"), json!([4]));
    let recipe = "\
schema: 2
engine: sglang
roles:
  prefill: {nodes: 5, workers: 2}
  decode: {nodes: colocate, workers: 1, gpus: 8}
frontend: {placement: {node: dedicated}}
services:
- {type: etcd, placement: {node: dedicated}}
";
    write(dir.path(), &format!("{RECIPES}/disagg.yaml"), recipe);
    assert_eq!(column(&dir, line, "node-count"), json!([6]));

    let zipped = "base: {schema: 2}\nzip_override_a: {roles: {prefill: {nodes: [3, 7]}}}";
    write(dir.path(), &format!("{RECIPES}/disagg.yaml"), zipped);
    write(
        dir.path(),
        MASTER,
        edited(CURRENT, "disagg.yaml", "disagg.yaml:zip_override_a[1]"),
    );
    assert_eq!(column(&dir, line, "node-count"), json!([7]));
}

#[test]
fn power_is_not_required_of_an_eval() {
    let dir = project(CURRENT, CURRENT_RUNNERS);
    let line = "test-config --config-keys toy-disagg --smoke";
    assert_eq!(column(&dir, line, "conc"), json!([[16], [64]]));
    assert_eq!(column(&dir, line, "run-eval"), json!([false, true]));
    assert_eq!(column(&dir, line, "power"), json!([true, true]));
    assert_eq!(column(&dir, line, "require-power"), json!([true, null]));
}

#[test]
fn vendors_suites_run_beside_the_common_eval() {
    let master = CURRENT.replace("model-prefix: toy", "model-prefix: kimik3");
    let dir = project(&master, CURRENT_RUNNERS);
    let line = "test-config --config-keys toy-agentic";
    let frameworks = json!(["kimi-vendor", "kimi-vendor", "lm-eval"]);
    assert_eq!(column(&dir, line, "eval-framework"), frameworks);
    assert_eq!(column(&dir, line, "eval-only"), json!([null, null, true]));
}

#[test]
fn the_project_file_says_which_model_has_a_further_suite() {
    let line = "test-config --config-keys toy-agentic";
    let dir = project(CURRENT, CURRENT_RUNNERS);
    let suites = "evals: {suites: {toy: {framework: swe, suite: lite}, kimik3: null}}";
    write(dir.path(), "infersweep.yaml", suites);
    assert_eq!(
        column(&dir, line, "eval-suite"),
        json!(["lite", "lite", ""])
    );
    let smoke = format!("{line} --smoke");
    assert_eq!(column(&dir, &smoke, "run-eval"), json!([false, true, true]));

    write(
        dir.path(),
        MASTER,
        CURRENT.replace("prefix: toy", "prefix: kimik3"),
    );
    assert_eq!(
        column(&dir, line, "eval-framework"),
        json!([null, "lm-eval"])
    );
}

#[test]
fn a_trimmed_curve_keeps_the_name_of_its_eval() {
    let dir = project(CURRENT, CURRENT_RUNNERS);
    let line = "test-config --config-keys toy-single --trim-conc";
    assert_eq!(column(&dir, line, "eval-framework"), json!(["lm-eval"]));
}

#[test]
fn a_decode_worker_has_a_dram_budget_of_its_own() {
    let master = edited(
        CURRENT,
        "  multinode: true\n  srt",
        "  multinode: true\n  disagg: true\n  kv-p2p-transfer: nixl\n  srt",
    );
    let master = edited(
        &master,
        "    - search-space:",
        "    - dram-utilization: 0.5\n      search-space:",
    );
    let master = edited(
        &master,
        "num-nodes: 2",
        "kv-offloading: dram\n        kv-offload-backend: {name: native}",
    );
    let (start, _) = master.split_once("worker: {tp: 8").unwrap();
    let with_decode = |tp: u32| {
        let worker = |tp| format!("{{num-worker: 1, tp: {tp}, ep: 1, dp-attn: false}}");
        let master = format!(
            "{start}prefill: {}\n        decode: {}\n",
            worker(1),
            worker(tp)
        );
        project(&master, CURRENT_RUNNERS)
    };
    let line = "test-config --config-keys toy-agentic --conc 4";
    // Half of 1,048 GB, for one of a node's four GPUs and for all of them.
    assert_eq!(
        column(&with_decode(8), line, "total-cpu-dram-gb"),
        json!([131])
    );
    assert_eq!(
        column(&with_decode(8), line, "decode-cpu-dram-gb"),
        json!([524])
    );
    matrix(&with_decode(3), line).exits(1).says("dram-budget");
}

#[test]
fn a_single_node_entry_may_ask_for_cpu_power() {
    let master = edited(CURRENT, "single.yaml}", "single.yaml, cpu-power: true}");
    let dir = project(&master, CURRENT_RUNNERS);
    let line = "test-config --config-keys toy-single --conc 8";
    assert_eq!(column(&dir, line, "cpu-power"), json!([true]));
}

#[test]
fn evals_that_differ_only_in_image_run_once() {
    let first = CURRENT.split("\n\n").next().unwrap();
    let second = first
        .replace("toy-single", "toy-newer")
        .replace(":1.0", ":2.0");
    let dir = project(&format!("{first}\n{second}\n"), CURRENT_RUNNERS);
    let images = column(&dir, "full-sweep --evals-only", "image");
    assert_eq!(images, json!(["toy/engine:1.0", "toy/engine:1.0"]));
}

#[test]
fn an_experiment_name_must_match_one_job() {
    let dir = project(CURRENT, CURRENT_RUNNERS);
    let line = |name: &str| format!("test-config --config-keys * --exp-names {name}");
    let found = column(&dir, &line("toy_p1x8_d0x8_conc1"), "conc");
    assert_eq!(found, json!([[1]]));
    matrix(&dir, &line("toy_8k1k")).exits(2).says("5 jobs");
    matrix(&dir, &line("toy_9k9k")).exits(2).says("no job");
}

#[test]
fn a_scenario_that_cannot_be_run_blocks_no_other() {
    let extra = "  scenarios:\n    video-generation: [{frames: 8}]\n";
    let dir = project(&edited(CURRENT, "  scenarios:\n", extra), CURRENT_RUNNERS);
    let ran = matrix(&dir, "test-config --config-keys toy-single").exits(0);
    assert_eq!(ran.json().as_array().unwrap().len(), 4);
    ran.says("scenario-skipped");
}

#[test]
fn the_stage_in_between_names_recipes_both_ways() {
    let master = CURRENT
        .replace("  srt-recipe-dir: toy\n", "")
        .replace("single.yaml", "some/where/single.yaml")
        .replace("        srt-recipe: disagg.yaml\n", "")
        .replace("        srt-recipe: agg.yaml:override_small\n", "")
        .replace(
            "dwdp-size: 4",
            "additional-settings: [CONFIG_FILE=recipes/toy/d.yaml]",
        );
    let dir = project(&master, CURRENT_RUNNERS);
    let recipe = "schema: 2\nengine: vllm\nroles: {prefill: {nodes: 3}, decode: {nodes: 4}}";
    write(dir.path(), &format!("{RECIPES}/d.yaml"), recipe);
    let line = "full-sweep --trim-conc";
    let recipes = json!(["some/where/single.yaml", null, null]);
    assert_eq!(column(&dir, line, "srt-recipe"), recipes);
    assert_eq!(column(&dir, line, "node-count"), json!([null, 7, 2]));

    write(
        dir.path(),
        "infersweep.yaml",
        "format: 1\ndialect: current\n",
    );
    matrix(&dir, line).exits(1).says("recipe-not-named");
}

#[test]
fn llm_d_still_names_its_file_in_a_setting() {
    let master = edited(CURRENT, "dynamo-vllm", "llmd-vllm")
        .replace("        srt-recipe: agg.yaml:override_small\n", "")
        .replace("COLOUR=blue", "CONFIG_FILE=toy.yaml");
    let dir = project(&master, CURRENT_RUNNERS);
    let line = "test-config --config-keys toy-agentic";
    assert_eq!(column(&dir, line, "srt-recipe"), json!([null, null]));
    crate::support::run(dir.path(), &["check"]).says("`toy.yaml` is for llm-d's own scripts");
}
