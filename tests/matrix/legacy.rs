//! Rows and filters in the legacy dialect.

use serde_json::json;

use super::{LEGACY, LEGACY_RUNNERS, MASTER, column, edited, matrix, project};
use crate::support::write;

#[test]
fn a_multi_node_row_has_upstreams_fields() {
    let dir = project(LEGACY, LEGACY_RUNNERS);
    let rows = matrix(&dir, "test-config --config-keys *-dis?gg");
    let expected = json!([{
        "image": "toy/engine:1.0", "model": "toy/Toy-8B", "model-prefix": "toy",
        "precision": "fp4", "framework": "dynamo-sglang", "runner": "x100",
        "isl": 8192, "osl": 1024, "max-model-len": 9472, "spec-decoding": "none",
        "prefill": {
            "num-worker": 2, "tp": 4, "pp": 1, "dcp-size": 1, "pcp-size": 1, "ep": 1,
            "dp-attn": false, "additional-settings": ["CONFIG_FILE=recipes/toy/2p1d.yaml"],
        },
        "decode": {
            "num-worker": 1, "tp": 8, "pp": 1, "dcp-size": 1, "pcp-size": 1, "ep": 8,
            "dp-attn": true,
        },
        "conc": [64, 16], "exp-name": "toy_8k1k", "disagg": true,
        "router": {"name": "toy-router", "version": "1.2"}, "kv-p2p-transfer": "nixl",
        "run-eval": true, "eval-conc": 64,
    }]);
    assert_eq!(rows.exits(0).json(), expected);
}

#[test]
fn filters_keep_and_cap_concurrencies() {
    let dir = project(LEGACY, LEGACY_RUNNERS);
    for (flags, expected) in [
        ("--precision fp8", json!([4, 8, 16, 32, 64, 100, 8, 32])),
        ("--precision fp8 --step-size 8", json!([4, 32, 100, 8, 32])),
        ("--min-conc 20", json!([20, 40, 80, 100, 32, [64], 24])),
        ("--max-conc 2", json!([2, 2, [2], 1])),
        ("--max-conc -1", json!([])),
        ("--precision fp8 --prec fp4", json!([[64, 16]])),
        ("--multi-node", json!([[64, 16]])),
        ("--evals-only", json!([64, 100, [64, 16], 24])),
        ("--all-evals --multi-node", json!([[16, 64]])),
        ("--trim-conc", json!([4, 8, [16], 1])),
    ] {
        let found = column(&dir, &format!("full-sweep {flags}"), "conc");
        assert_eq!(found, expected, "{flags}");
    }
}

#[test]
fn the_node_filter_gives_each_runner_a_job() {
    let dir = project(LEGACY, LEGACY_RUNNERS);
    let line = "full-sweep --multi-node --runner-node-filter x100-a";
    assert_eq!(
        column(&dir, line, "runner"),
        json!(["x100-a_0", "x100-a_1"])
    );
}

#[test]
fn a_filter_that_passes_over_some_jobs_says_so() {
    let dir = project(LEGACY, LEGACY_RUNNERS);
    let ran = matrix(&dir, "full-sweep --max-tp 2").exits(0);
    ran.says("--max-tp does not apply to multi-node or agentic jobs: 3 jobs");
    let ran = matrix(&dir, "full-sweep --seq-lens 1k1k").exits(0);
    ran.says("--seq-lens does not apply to agentic jobs: 2 jobs");
    let quiet = matrix(
        &dir,
        "full-sweep --precision fp8 --max-tp 2 --seq-lens 8k1k",
    );
    assert_eq!(quiet.exits(0).stderr, "");
}

#[test]
fn the_dram_budget_is_the_workers_share_of_the_node() {
    let dir = project(LEGACY, LEGACY_RUNNERS);
    let line = "test-config --config-keys toy-agentic --conc 24";
    assert_eq!(column(&dir, line, "total-cpu-dram-gb"), json!([367]));
    let name = "toy_tp4_conc24_kvdram-native";
    assert_eq!(column(&dir, line, "exp-name"), json!([name]));
}

#[test]
fn the_table_has_totals() {
    let dir = project(LEGACY, LEGACY_RUNNERS);
    let table = matrix(&dir, "full-sweep --format table").exits(0).stdout;
    insta::assert_snapshot!(table, @r"
    CONFIG       RUNNER          LOAD     TOPOLOGY                 GPUS  JOBS  POINTS AT         EVALS AT
    toy-single   x100            8k1k     TP8 EP8                     8     6  4,8,16,32,64,100  64,100
    toy-single   x100            8k1k     TP2                         2     2  8,32              -
    toy-disagg   x100            8k1k     2P(TP4) 1D(TP8 EP8 DPA)    16     1  64,16             64
    toy-agentic  cluster:x100-a  agentic  TP4 +native                 4     2  1,24              -

    11 jobs, 12 points, 3 evals; GPUs: 76 in all, 16 in the largest job
    34.2M tokens; at most 105 GPU-hours if each request gets 4 tok/s (--from with results of the same model and GPU predicts it)
    ");
}

#[test]
fn a_file_as_people_save_it_gives_the_same_rows() {
    let dir = project(LEGACY, LEGACY_RUNNERS);
    let clean = matrix(&dir, "full-sweep").exits(0).json();
    let utf16 = "\u{feff}".encode_utf16().chain(LEGACY.encode_utf16());
    for bytes in [
        format!("\u{feff}{}", LEGACY.replace('\n', "\r\n")).into_bytes(),
        format!("---\n{LEGACY}...").into_bytes(),
        edited(LEGACY, "dp-attn: true", "dp-attn: yes").into_bytes(),
        edited(LEGACY, "multinode: true", "multinode: True").into_bytes(),
        edited(LEGACY, "isl: 8192", "isl: \"8192\"").into_bytes(),
        utf16.flat_map(u16::to_le_bytes).collect(),
    ] {
        write(dir.path(), MASTER, bytes);
        assert_eq!(matrix(&dir, "full-sweep").exits(0).json(), clean);
    }
}
