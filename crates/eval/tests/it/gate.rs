//! Thresholds, `meta_env.json` and the gate.

use std::path::Path;

use infersweep_eval::{Gate, Judgement, Meta, Origin, Thresholds};
use infersweep_source::Tree;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{assert_says, read_json, write};

fn write_result(folder: &Path, name: &str, strict: Value, flexible: f64) {
    let figures = json!({
        "alias": "gsm8k",
        "exact_match,strict-match": strict,
        "exact_match_stderr,strict-match": 0.01,
        "exact_match,flexible-extract": flexible,
    });
    let counts = json!({ "original": 1319, "effective": 100.0 });
    let file = json!({ "results": { "gsm8k": figures }, "n-samples": { "gsm8k": counts } });
    write(folder, name, file.to_string());
}

fn judge(folder: &Path) -> Judgement {
    Gate::new(Thresholds::builtin())
        .judge(&[folder.into()])
        .unwrap()
}

#[test]
fn the_meta_file_alone_may_say_that_the_simulator_answered() {
    let folder = TempDir::new().unwrap();
    write_result(folder.path(), "results_1.json", json!(0.99), 0.99);
    write(folder.path(), Meta::FILE, r#"{"simulated": true}"#);
    assert_says(judge(folder.path()), "the simulator answered");
}

#[test]
fn the_model_comes_before_the_task_and_the_task_before_the_fallback() {
    let get = |model, task| {
        let threshold = Thresholds::builtin().get(model, task);
        (threshold.value, threshold.origin)
    };
    assert_eq!(get(Some("Qwen3.5"), "gsm8k"), (0.94, Origin::Model));
    assert_eq!(get(Some("qwen3.5"), "swebench_lite"), (0.50, Origin::Task));
    assert_eq!(get(None, "gsm8k"), (0.90, Origin::Task));
    assert_eq!(get(Some("qwen3.5"), "capitals"), (0.85, Origin::Fallback));
}

#[test]
fn a_projects_file_replaces_the_built_in_thresholds_or_is_refused() {
    let of = |path, content: &str| {
        let folder = TempDir::new().unwrap();
        write(folder.path(), path, content);
        let thresholds = Thresholds::of_project(&Tree::folder(folder.path()));
        thresholds.map(|thresholds| thresholds.get(Some("qwen3.5"), "gsm8k").value)
    };
    assert_eq!(of("README.md", "").unwrap(), 0.94);
    assert_eq!(
        of("utils/evals/thresholds.json", r#"{"gsm8k": 0.5}"#).unwrap(),
        0.5
    );
    assert_eq!(
        of(
            "infx/evals/thresholds.yaml",
            "models: {qwen3.5: {gsm8k: 1}}"
        )
        .unwrap(),
        1.0
    );
    assert_says(
        of("thresholds.yaml", "default: {gsm8k: 94}").unwrap_err(),
        "from 0 to 1",
    );
    assert_says(
        of("thresholds.yaml", "defaults: {gsm8k: 0.9}").unwrap_err(),
        "did you mean",
    );
    assert_says(
        of("thresholds.yaml", "# none\n").unwrap_err(),
        "thresholds.yaml",
    );
}

#[test]
fn every_filter_must_reach_the_threshold_of_the_model_beside_it() {
    let folder = TempDir::new().unwrap();
    write_result(
        folder.path(),
        "job/model/results_a.json",
        json!("0.94"),
        0.93,
    );
    assert!(judge(folder.path()).passed());

    write(
        folder.path(),
        "job/meta_env.json",
        r#"{"infmax_model_prefix": "qwen3.5"}"#,
    );
    let judgement = judge(folder.path());
    let verdicts: Vec<_> = judgement
        .checks
        .iter()
        .map(|check| check.passed())
        .collect();
    assert_eq!((verdicts, judgement.passed()), (vec![true, false], false));
    assert_says(
        &judgement,
        "0.9300 (95% interval 0.8625 to 0.9657, 100 of 1319 questions) < 0.94",
    );
    assert_says(&judgement, "not the whole gsm8k set");
}

#[test]
fn a_good_result_does_not_cover_for_one_that_cannot_be_judged() {
    assert_says(
        judge(TempDir::new().unwrap().path()),
        "FAIL nothing to judge",
    );
    let cases = [
        ("meta_env.json", "{}", "but no results"),
        ("results_b.json", r#"{"results": {}}"#, "no figure named"),
        (
            "results_b.json",
            r#"{"results": {"t": {"exact_match,a": NaN}}}"#,
            "not a number",
        ),
        (
            "results_b.json",
            r#"{"results": {"t": {"exact_match,a":Infinity}}}"#,
            "not a number",
        ),
        (
            "results_b.json",
            r#"{"results": {"t": {"exact_match,a": 95}}}"#,
            "not a share",
        ),
    ];
    for (name, content, message) in cases {
        let folder = TempDir::new().unwrap();
        write_result(folder.path(), "good/results_a.json", json!(1), 1.0);
        write(&folder.path().join("bad"), name, content);
        let judgement = judge(folder.path());
        assert!(!judgement.passed());
        assert_says(judgement, message);
    }
}

#[test]
fn a_batch_needs_a_result_for_every_concurrency() {
    let folder = TempDir::new().unwrap();
    let folder = folder.path();
    write_result(folder, "results_a_conc8.json", json!(1), 1.0);
    assert_says(judge(folder), "there is no meta_env.json");

    let mut meta = Meta::default();
    (meta.eval_concs, meta.completed_eval_concs) = (Some(vec![8, 64]), Some(vec![8, 64]));
    meta.write(folder).unwrap();
    assert_says(judge(folder), "results for concurrencies [8], but [8, 64]");
    write_result(folder, "results_a_conc64_2.json", json!(1), 1.0);
    assert!(judge(folder).passed());

    let wider = Gate::new(Thresholds::builtin()).with_concurrencies(vec![8, 64, 256]);
    assert!(!wider.judge(&[folder.into()]).unwrap().passed());
    meta.failed_eval_concs = Some(vec![64]);
    meta.write(folder).unwrap();
    assert_says(judge(folder), "failed at concurrencies [64]");
}

#[test]
fn a_single_node_keeps_its_expert_parallelism_and_dp_attention() {
    let set = [
        ("TP", "8"),
        ("EP_SIZE", "8"),
        ("DP_ATTENTION", "true"),
        ("ISL", "8192"),
        ("OSL", ""),
    ];
    let lookup = |name: &str| Some(set.iter().find(|(key, _)| *key == name)?.1.to_owned());
    let mut meta = Meta::from_variables(lookup).unwrap();
    meta.rest.insert("quick".into(), json!(true));
    let folder = TempDir::new().unwrap();
    meta.write(folder.path()).unwrap();

    let path = folder.path().join(Meta::FILE);
    let file = read_json(&path);
    let fields = ["ep", "dp_attention", "decode_ep", "isl", "osl", "quick"].map(|key| &file[key]);
    assert_eq!(json!(fields), json!([8, true, 8, "8192", "0", true]));
    assert_eq!(Meta::read(&path).unwrap(), meta);
}

#[test]
fn a_group_is_judged_by_its_own_score_and_its_tasks_only_where_they_are_named() {
    let folder = TempDir::new().unwrap();
    let judge = |group: Value, thresholds: Thresholds| {
        let file = json!({
            "results": {
                "exams": group,
                "law": {"exact_match,none": 0.5},
                "maths": {"exact_match,none": 1.0},
            },
            "group_subtasks": {"exams": ["law", "maths"]},
        });
        write(folder.path(), "results_a.json", file.to_string());
        let judgement = Gate::new(thresholds).judge(&[folder.path().into()]);
        judgement.unwrap()
    };
    let scored = || json!({"exact_match,none": 0.9});
    let passed = judge(scored(), Thresholds::builtin());
    assert_eq!((passed.passed(), passed.checks.len()), (true, 1));
    let with = |task| Thresholds::builtin().with_threshold(task, 0.95);
    assert_says(judge(scored(), with("law")), "FAIL law none 0.5000");
    assert_says(judge(scored(), with("exams")), "FAIL exams none 0.9000");
    assert_says(
        judge(json!({}), Thresholds::builtin()),
        "no score of its own",
    );
    assert!(judge(json!({}), with("maths")).passed());
}
