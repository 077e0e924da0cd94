//! What is refused, and how it is said.

use super::{CURRENT, CURRENT_RUNNERS, LEGACY, LEGACY_RUNNERS, edited, matrix, project};
use crate::support::write;

#[track_caller]
fn refuses(master: &str, runners: &str, cases: &[(&str, &str, &str)]) {
    for (from, to, message) in cases {
        let dir = project(&edited(master, from, to), runners);
        let ran = matrix(&dir, "full-sweep");
        let refused = ran.code == Some(1) && ran.stdout.is_empty();
        assert!(refused && ran.stderr.contains(message), "{to}: {ran:#?}");
    }
}

#[test]
fn refuses_what_upstream_refuses() {
    #[rustfmt::skip]
    let cases = [
        ("toy-single:", "toy-*:", "config-key"),
        ("  model: toy/Toy-8B\n", "", "model"),
        ("  multinode: false\n", "", "multinode"),
        ("multinode: false", "multinode: \"false\"", "multinode"),
        ("multinode: false", "multinode: false\n  disagg: true", "misplaced-field"),
        ("multinode: false", "multinode: false\n  kv-p2p-transfer: nixl", "misplaced-field"),
        ("tp: 2,", "tp: 2, dcp-size: 4,", "impossible-topology"),
        ("tp: 2,", "tp: 2, pp: 0,", "impossible-topology"),
        ("tp: 2,", "tp: 2, pp: \"2\",", "pp"),
        ("tp: 2,", "tp: 2, pp: null,", "pp"),
        ("tp: 2,", "tp: 2.5,", "tp"),
        ("tp: 2,", "", "tp"),
        ("tp: 2,", "tp: 2, kv-offloading: none,", "misplaced-field"),
        ("tp: 2,", "tp: 2, spec-decoding: eagle,", "eagle"),
        ("tp: 2,", "tp: 2, num-nodes: 1,", "misplaced-field"),
        ("tp: 2,", "tp: 2, conc-start: 1, conc-end: 2,", "concurrencies"),
        ("[8, 32]", "[]", "concurrencies"),
        ("[8, 32]", "[0]", "concurrencies"),
        ("conc-start: 4", "conc-start: 400", "concurrencies"),
        ("conc-start: 4, ", "", "concurrencies"),
        ("  kv-p2p-transfer: nixl\n", "", "kv-metadata"),
        ("transfer: nixl", "transfer: ''", "invalid-value"),
        ("[64, 16]", "[64]\n        kv-p2p-transfer: ucx", "metadata-scope"),
        ("[64, 16]", "[64]\n        router: {name: r, version: v1}", "metadata-scope"),
        ("[64, 16]", "[64]\n        tp: 4", "misplaced-field"),
        (", version: \"1.2\"", "", "version"),
        ("\"1.2\"", "1.20", "version"),
        ("\"1.2\"", "\"image:toy\"", "invalid-value"),
        ("{num-worker: 1, ", "{", "num-worker"),
        ("{num-worker: 1, ", "{num-worker: 1, hardware: x200, ", "impossible-topology"),
        ("runner: cluster:x100-a", "runner: x100", "agentic-runner"),
        ("- dram-utilization: 0.7\n      ", "- ", "kv-offloading"),
        ("0.7", "1.5", "dram-utilization"),
        ("{name: native}", "native", "kv-metadata"),
        (" kv-offload-backend: {name: native},", "", "kv-offloading"),
        ("kv-offloading: dram", "kv-offloading: none", "kv-offloading"),
        ("kv-offloading: dram, kv-offload-backend: {name: native},", "", "kv-offloading"),
        ("{tp: 4, kv", "{tp: 16, kv", "dram-budget"),
        ("    agentic-coding:", "    video-generation:", "video-generation"),
    ];
    refuses(LEGACY, LEGACY_RUNNERS, &cases);
}

#[test]
fn refuses_what_the_current_dialect_refuses() {
    #[rustfmt::skip]
    let cases = [
        ("  srt-recipe-dir: toy\n", "", "recipe-not-named"),
        (", srt-recipe: single.yaml", "", "recipe-not-named"),
        ("single.yaml", "../single.yaml", "recipe-path"),
        ("single.yaml", "'single.yaml:zip_override_a'", "recipe-path"),
        ("dir: toy", "dir: /toy", "recipe-path"),
        ("single.yaml", "single.yaml, power: true", "misplaced-field"),
        ("COLOUR=blue", "CONFIG_FILE=a.yaml", "recipe-in-settings"),
        ("        num-nodes: 2\n", "", "num-nodes"),
        ("power: true\n        prefill", "num-nodes: 1\n        prefill", "misplaced-field"),
        ("power: true\n        prefill", "cpu-power: true\n        prefill", "cpu-power"),
        ("tp: 1, ep: 1", "tp: 2, ep: 1", "impossible-topology"),
        ("ep: 8,", "ep: 8, dwdp-size: 2,", "impossible-topology"),
        ("isl: 8192\n      osl: 1024\n      req", "isl: 1024\n      osl: 1024\n      req", "require-power"),
        ("ep: 8,", "ep: 8, attn-dp-size: 3,", "impossible-topology"),
        ("    fixed-seq-len:", "    fixed-seq-lens:", "`fixed-seq-len`"),
    ];
    refuses(CURRENT, CURRENT_RUNNERS, &cases);
}

#[test]
fn reports_every_problem_at_once_with_its_line_and_a_suggestion() {
    let master = edited(LEGACY, "conc-list: [8", "conc-lsit: [8");
    let master = edited(&master, "precision: fp8", "precison: fp8");
    let master = edited(&master, "ep: 8, conc", "dcp-size: 3, conc");
    let master = edited(&master, "cluster:x100-a", "cluster:x10-a");
    matrix(&project(&master, LEGACY_RUNNERS), "full-sweep")
        .exits(1)
        .says("nvidia-master.yaml:6:")
        .says("`precision`")
        .says("nvidia-master.yaml:14:")
        .says("`tp` (8) is not a multiple of `dcp-size` (3)")
        .says("- {tp: 2, conc-lsit: [8, 32]}")
        .says("`conc-list`")
        .says("`cluster:x100-a`");
}

#[test]
fn suggests_keys_and_runners() {
    let dir = project(LEGACY, LEGACY_RUNNERS);
    for (line, suggestion) in [
        ("test-config --config-keys toy-singel", "`toy-single`"),
        ("full-sweep --runner-type x10", "`x100`"),
    ] {
        matrix(&dir, line).exits(2).says(suggestion);
    }
}

#[test]
fn a_rule_is_lowered_by_a_flag_or_by_the_project_file() {
    let master = edited(LEGACY, "  kv-p2p-transfer: nixl\n", "");
    let dir = project(&master, LEGACY_RUNNERS);
    let rows = matrix(&dir, "full-sweep --allow kv-metadata").exits(0);
    let settings = "format: 1\nrules: {kv-metadata: warning}\n";
    write(dir.path(), "infersweep.yaml", settings);
    let lowered = matrix(&dir, "full-sweep").exits(0).says("warning");
    assert_eq!(lowered.json(), rows.json());
    assert_eq!(rows.json().as_array().unwrap().len(), 11);
}

#[test]
fn refuses_a_newer_project_file_whatever_else_it_holds() {
    let dir = project(LEGACY, LEGACY_RUNNERS);
    write(dir.path(), "infersweep.yaml", "format: 2\nnovelty: true\n");
    let ran = matrix(&dir, "full-sweep").exits(2).says("newer");
    assert!(!ran.stderr.contains("novelty"), "{}", ran.stderr);
}

#[test]
fn refuses_broken_runners_and_repeated_configs() {
    for runners in [
        "hardware: {}",
        "labels: {x100: []}",
        "labels: {x100: [a]}\nhardware: {x100: {gpus-per-node: 8}}",
        "labels: {x100: [a]}\nhardware: {x100: {gpus-per-node: 0, available-cpu-dram-mib: 1}}",
    ] {
        let ran = matrix(&project(LEGACY, runners), "full-sweep --precision fp8");
        ran.exits(1).says("runners.yaml:");
    }
    let dir = project(LEGACY, LEGACY_RUNNERS);
    write(dir.path(), "configs/amd-master.yaml", LEGACY);
    matrix(&dir, "full-sweep").exits(1).says("duplicate-config");
}

#[test]
fn stops_reading_a_file_that_is_all_mistakes() {
    let master: String = (0..3000)
        .map(|index| format!("config{index}: {{}}\n"))
        .collect();
    let ran = matrix(
        &project(&master, LEGACY_RUNNERS),
        "full-sweep --allow missing-field",
    );
    ran.exits(1).says("reading stopped at 10000 findings");
}
