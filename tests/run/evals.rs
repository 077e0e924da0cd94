use super::fixture::Fixture;
use crate::support::{read_json, write};

#[test]
fn a_score_under_its_threshold_fails_the_run() {
    let project = Fixture::new();
    project.settings("simulator: {eval-accuracy: 0.85}\nevals: {thresholds: limits.yaml}");
    write(project.path(), "limits.yaml", "default: {gsm8k: 0.9}\n");
    let run = project.run(&["first", "--evals-only"]).exits(1);
    run.says("made-up")
        .says("scored 0.8500, below its threshold of 0.9");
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
