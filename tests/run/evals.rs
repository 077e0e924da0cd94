use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::fixture::Fixture;
use crate::support::{read_json, write};

#[test]
fn a_score_under_its_threshold_fails_the_run() {
    let project = Fixture::new();
    project.settings("simulator: {eval-accuracy: 0.85}\nevals: {thresholds: limits.yaml}");
    write(project.path(), "limits.yaml", "default: {gsm8k: 0.9}\n");
    let run = project.run(&["first", "--evals-only"]).exits(1);
    run.says("made-up").says("scored 0.8500, and needs 0.9");
    let evals = read_json(project.path().join("out/agg_eval_all.json"));
    assert_eq!(
        (&evals[0]["em_strict"], &evals[0]["n_eff"]),
        (&0.85.into(), &20.into())
    );
    assert!(project.records().is_empty());

    write(
        project.path(),
        "limits.yaml",
        "default: {gsm8k: 0.9}\nmodels: {first: {gsm8k: 0.85}}\n",
    );
    let resumed = project.infersweep(&["resume", "out"]).exits(0);
    assert!(!resumed.stderr.contains("started"), "{}", resumed.stderr);

    project.edit("infersweep.yaml", "0.85", "0.8");
    let resumed = project.infersweep(&["resume", "out"]).exits(1);
    resumed.says("(simulator.accuracy)").says("scored 0.8000");
}

#[test]
fn missing_questions_stop_the_run_before_any_engine_starts() {
    let project = Fixture::new();
    project
        .run(&["--eval-data", "nowhere"])
        .exits(2)
        .says("nowhere")
        .says("--no-evals");
    assert!(!project.path().join("out").exists());
}

/// A finished run of one eval, and its result file.
fn scored() -> (Fixture, PathBuf) {
    let project = Fixture::new();
    project.run(&["first", "--evals-only"]).exits(0);
    let rows = read_json(project.path().join("out/agg_eval_all.json"));
    let result = project
        .path()
        .join("out")
        .join(rows[0]["source"].as_str().unwrap());
    (project, result)
}

#[test]
fn the_run_the_gate_and_the_report_give_one_verdict() {
    let (project, result) = scored();
    let original = read_json(&result);
    let with = |filter: &str, score: Value| {
        let mut file = original.clone();
        file["results"]["gsm8k"][format!("exact_match,{filter}")] = score;
        file
    };
    let mut unasked = original.clone();
    unasked["n-samples"]["gsm8k"]["effective"] = json!(0);
    let mut unversioned = original.clone();
    unversioned
        .as_object_mut()
        .unwrap()
        .remove("lm_eval_version");
    for (file, failure) in [
        (with("strict-match", json!("N/A")), Some("not a number")),
        (with("flexible-extract", json!(12.5)), Some("not a share")),
        (with("a-third", json!(0.5)), Some("scored 0.5000")),
        (unasked, Some("asked no question")),
        (unversioned, None),
    ] {
        fs::write(&result, file.to_string()).unwrap();
        let status = i32::from(failure.is_some());
        let resumed = project.infersweep(&["resume", "out"]).exits(status);
        assert!(!resumed.stderr.contains("started"), "{}", resumed.stderr);
        resumed.says(failure.unwrap_or("pass"));
        project.infersweep(&["eval", "gate", "out"]).exits(status);
        // The rows alone are what sign-off sees.
        let rows =
            infersweep_results::EvalRow::read_all(&project.path().join("out/agg_eval_all.json"));
        assert_eq!(rows.unwrap()[0].shortfall(0.9).is_some(), failure.is_some());
    }
}

#[test]
fn resume_mends_lost_or_damaged_labels_without_asking_again() {
    let (project, result) = scored();
    let meta = result.with_file_name("meta_env.json");
    let (labels, scores) = (read_json(&meta), fs::read(&result).unwrap());
    for damage in [None, Some("{\"hw\": "), Some("{}")] {
        match damage {
            Some(text) => fs::write(&meta, text).unwrap(),
            None => fs::remove_file(&meta).unwrap(),
        }
        let resumed = project.infersweep(&["resume", "out"]).exits(0);
        assert!(!resumed.stderr.contains("started"), "{}", resumed.stderr);
        assert_eq!(read_json(&meta), labels);
        assert_eq!(fs::read(&result).unwrap(), scores);
    }
}

/// Scores `$1` after asking the server for its models, and notes what it was told.
const HARNESS: &str = r#"
server=${OPENAI_BASE_URL#http://}
server=${server%/v1}
exec 3<>"/dev/tcp/${server%:*}/${server#*:}"
printf 'GET /v1/models HTTP/1.0\r\n\r\n' >&3
head -1 <&3 | grep 200 || exit 1
echo "$EVAL_FRAMEWORK $EVAL_SUITE $CONC $MODEL_PREFIX" >>told
echo '{"results": {"'$EVAL_SUITE'": {"exact_match,passed": '$1'}}}' >"$EVAL_RESULT_DIR/results_own.json"
exit "$(cat status 2>/dev/null || echo 0)"
"#;

/// A project with [`HARNESS`] in `harness.sh`, and these settings under `evals`.
fn with_harness(evals: &str) -> Fixture {
    let project = Fixture::new();
    write(project.path(), "harness.sh", HARNESS);
    write(project.path(), "limits.yaml", "default: {own: 0.5}\n");
    project.settings(&format!("evals: {{thresholds: limits.yaml, {evals}}}"));
    project
}

/// The project with agentic jobs in place of its fixed-length ones.
fn agentic(project: Fixture) -> Fixture {
    project.edit("master.yaml", "runner: b200", "runner: cluster:lab");
    let lengths = "fixed-seq-len:\n      - isl: 8192\n        osl: 1024\n       ";
    project.edit("master.yaml", lengths, "agentic-coding:\n      -");
    for recipe in ["test/first.yaml", "test/second.yaml"] {
        project.edit(recipe, "benchmark: {type: sa-bench}", "");
    }
    project
}

#[test]
fn a_vendor_s_suite_is_run_by_the_project_s_command() {
    let suite = "suites: {first: {framework: vendor, suite: own}}";
    let flags = ["first", "--evals-only", "--conc", "2"];
    agentic(with_harness(suite))
        .run(&flags)
        .exits(1)
        .says("evals.commands.vendor");

    let project = agentic(with_harness(&format!(
        "{suite}, commands: {{vendor: bash harness.sh 0.6}}"
    )));
    project.run(&flags).exits(0).says("own");
    let told = fs::read_to_string(project.path().join("told")).unwrap();
    assert_eq!(told, "vendor own 2 first\n");
    let rows = read_json(project.path().join("out/agg_eval_all.json"));
    let own = rows
        .as_array()
        .unwrap()
        .iter()
        .find(|row| row["task"] == "own")
        .unwrap();
    assert_eq!(
        (&own["score"], &own["simulated"]),
        (&json!(0.6), &json!(true))
    );
    assert_eq!(rows.as_array().unwrap().len(), 2, "GSM8K runs too");
}

#[test]
fn a_command_s_score_counts_only_if_it_ends_well_and_is_judged_like_any_other() {
    let project = with_harness("task: own, commands: {own: bash harness.sh 0.4}");
    write(project.path(), "status", "3");
    project.run(&["first", "--evals-only"]).exits(1);
    assert_eq!(
        read_json(project.path().join("out/agg_eval_all.json")),
        json!([])
    );

    write(project.path(), "status", "0");
    let resume = || project.infersweep(&["resume", "out"]);
    resume().exits(1).says("scored 0.4000, and needs 0.5");
    project.edit("infersweep.yaml", "0.4", "0.7");
    resume().exits(0);
}

#[test]
fn agentx_fast_shortens_a_replay() {
    let project = agentic(Fixture::new());
    project
        .run(&["second", "--no-evals", "--agentx-fast"])
        .exits(0);
    let job = fs::read_dir(project.path().join("out/jobs"))
        .unwrap()
        .next()
        .unwrap();
    let job = read_json(job.unwrap().path().join("job.json"));
    assert_eq!(job["job"]["workload"]["agentic"]["duration"]["secs"], 1200);
    assert_eq!(job["work"]["replay"]["fast"], true);
}
