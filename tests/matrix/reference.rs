//! Against the answers of InferenceX's own generator.

use serde_json::json;

use crate::support::{git, history, run, shared, shared_lines};

#[test]
#[ignore = "needs INFERSWEEP_SHARED"]
fn gives_upstreams_answer_in_every_case() {
    let cases = shared_lines("inferencex/matrix.jsonl.gz");
    assert_eq!(cases.len(), 70);
    let clone = history("main");
    for cases in cases.chunk_by(|a, b| a["ref"] == b["ref"]) {
        let revision = cases[0]["ref"].as_str().unwrap();
        git(clone.path(), &["checkout", "-q", revision]);
        for case in cases {
            let flags = case["args"].as_array().unwrap().iter();
            let mut args = vec!["matrix"];
            args.extend(flags.map(|flag| flag.as_str().unwrap()));
            let ran = run(clone.path(), &args);
            let Some(expected) = case["output"].as_array() else {
                assert!(matches!(ran.code, Some(1 | 2)), "{args:?} at {revision}");
                assert_eq!(ran.stdout, "", "{args:?} at {revision}");
                continue;
            };
            let rows = ran.exits(0).json();
            let rows = rows.as_array().unwrap();
            for (row, expected) in rows.iter().zip(expected) {
                assert_eq!(row, expected, "{args:?} at {revision}");
            }
            assert_eq!(rows.len(), expected.len(), "{args:?} at {revision}");
        }
    }
}

#[test]
#[ignore = "needs INFERSWEEP_SHARED"]
fn an_old_change_is_planned_once_the_later_rule_is_allowed() {
    let clone = history("pr-2137");
    let key = "qwen3.5-fp8-gb300-dynamo-sglang";
    let args = ["matrix", "test-config", "--config-keys", key];
    run(clone.path(), &args).exits(1).says("kv-metadata");
    let allowed = [&args[..], &["--allow", "kv-metadata"]].concat();
    let rows = run(clone.path(), &allowed).exits(0).json();
    let rows = rows.as_array().unwrap();
    assert_eq!(rows.len(), 6);
    assert_eq!(rows.iter().filter(|row| row["run-eval"] == true).count(), 3);
}

#[test]
#[ignore = "needs INFERSWEEP_SHARED"]
fn reads_the_current_layout_from_either_root() {
    for root in ["inferencex/later", "inferencex/later/inferencex-e2e"] {
        let rows = |key| {
            let args = ["matrix", "test-config", "--config-keys", key];
            run(&shared(root), &args).exits(0).json()
        };
        let single = rows("qwen3.5-fp8-b200-sglang");
        let single = single.as_array().unwrap().iter();
        let points: Vec<_> = single.map(|row| json!([row["tp"], row["conc"]])).collect();
        let tp4 = [2, 4, 8, 16, 32, 64, 128, 256, 512, 320, 384, 448, 640];
        let tp8 = [1, 2, 4].map(|conc| json!([8, conc]));
        assert_eq!(
            points,
            [&tp8[..], &tp4.map(|conc| json!([4, conc]))].concat()
        );

        let multi = rows("qwen3.5-fp4-gb300-dynamo-sglang");
        let multi = multi.as_array().unwrap().iter();
        let nodes: Vec<_> = multi.map(|row| row["node-count"].clone()).collect();
        assert_eq!(nodes, [2, 9, 10, 11]);
    }
}
