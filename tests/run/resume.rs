use super::fixture::Fixture;
use crate::support::{Ran, git, infersweep, read_json, write};

#[test]
fn resume_after_kill_9_measures_only_what_is_missing() {
    let project = Fixture::new();
    drop(project.run_until_stalled());
    let before = project.record_files();
    assert_eq!(before.len(), 2);

    // A fresh engine has enough requests left for the third point alone.
    project.infersweep(&["resume", "out"]).exits(0);
    assert_eq!(project.concurrencies(), [1, 2, 3, 64]);
    let after = project.record_files();
    assert!(before.iter().all(|file| after.contains(file)));

    let again = project.infersweep(&["resume", "out"]).exits(0);
    assert!(!again.stderr.contains("started"), "{}", again.stderr);
    assert_eq!(project.record_files(), after);
}

#[test]
fn a_run_has_one_driver_which_cancel_stops() {
    let project = Fixture::new();
    let mut run = project.run_until_stalled();
    project
        .infersweep(&["resume", "out"])
        .exits(2)
        .says("another infersweep is driving");
    assert_eq!(
        project
            .infersweep(&["status", "out", "--format", "json"])
            .json()["driven"],
        true
    );

    project
        .infersweep(&["cancel", "out"])
        .exits(0)
        .says("cancelled");
    assert_eq!(run.0.wait().unwrap().code(), Some(1));
    assert_eq!(
        (project.engines(), project.concurrencies()),
        (0, vec![1, 2])
    );
    project.infersweep(&["resume", "out"]).exits(0);
    assert_eq!(project.concurrencies(), [1, 2, 3, 64]);
}

#[test]
fn a_point_whose_recipe_has_changed_is_measured_again() {
    let project = Fixture::new();
    project.run(&["--no-evals"]).exits(0);
    let before = project.record_files();
    project.recipe("second", "tokens-per-event: 2");

    project.infersweep(&["resume", "out", "--frozen"]).exits(0);
    assert_eq!(project.record_files(), before);

    project
        .infersweep(&["resume", "out"])
        .exits(0)
        .says("its inputs have changed");
    let after = project.record_files();
    assert_eq!(after[..3], before[..3]);
    assert_ne!(after[3], before[3]);
    assert_eq!(
        project
            .path()
            .join("out/superseded")
            .read_dir()
            .unwrap()
            .count(),
        1
    );
}

#[test]
fn a_run_directory_is_never_overwritten_nor_misread() {
    let project = Fixture::new();
    project
        .infersweep(&["status", "."])
        .exits(2)
        .says("not a run directory");
    write(project.path(), "theirs/agg_bmk.json", "[]");
    project
        .infersweep(&["run", "--out", "theirs"])
        .exits(2)
        .says("would overwrite");
    project.run(&["second", "--no-evals"]).exits(0);
    project
        .run(&["second", "--no-evals"])
        .exits(2)
        .says("infersweep resume out");
    project.edit("out/run.json", "{\n  \"format\": 1", "{\n  \"format\": 2");
    project
        .infersweep(&["resume", "out"])
        .exits(2)
        .says("upgrade infersweep");
}

#[test]
fn base_ref_runs_the_new_entries_and_resume_never_becomes_another_sweep() {
    let project = Fixture::new();
    let entry = |key: &str, pr: u32| {
        let link = format!("https://github.com/SemiAnalysisAI/InferenceX/pull/{pr}");
        format!("- config-keys: [{key}]\n  description: [Change {pr}]\n  pr-link: {link}\n")
    };
    let changelog = |more: &str| {
        write(
            project.path(),
            "perf-changelog.yaml",
            entry("first", 1) + more,
        );
    };
    changelog("");
    for args in [
        &["init", "-q"][..],
        &["add", "."],
        &["commit", "-qm", "base"],
        &["tag", "base"],
    ] {
        git(project.path(), args);
    }
    changelog(&format!("\n{}", entry("second", 2)));
    project.run(&["--base-ref", "base"]).exits(0);
    assert_eq!(project.concurrencies(), [3]);

    let revision = || read_json(project.path().join("out/run.json"))["git_revision"].clone();
    let first = revision();
    git(project.path(), &["commit", "-qam", "the entry"]);
    project
        .infersweep(&["resume", "out"])
        .exits(0)
        .says("goes on with");
    assert_eq!(revision(), first);

    changelog(&format!("\n{}", entry("first", 3)));
    project
        .infersweep(&["resume", "out"])
        .exits(2)
        .says("another sweep");
    assert_eq!(project.concurrencies(), [3]);
}

#[test]
fn only_what_bears_on_a_result_makes_resume_measure_again() {
    let project = Fixture::new();
    let with_flag = |value: &str, args: &[&str]| {
        let output = infersweep(project.path(), args).env("FLAG", value).output();
        Ran::from(output.unwrap()).exits(0);
        project.record_files()
    };
    let cluster = "scheduler: local\nenv: {ENGINE_FLAG: $FLAG}\n";
    write(project.path(), "here.yaml", cluster);
    let first = with_flag(
        "1",
        &[
            "run",
            "second",
            "--quick",
            "--out",
            "out",
            "--cluster",
            "here.yaml",
        ],
    );

    let harmless = "models: {other: /x}\ndefault-time-limit: 2h\nsbatch-options: {exclude: n1}\n";
    write(project.path(), "here.yaml", cluster.to_owned() + harmless);
    let patient = "slurm: {time_limit: '2:00:00'}\nhealth_check: {max_attempts: 500}\nbenchmark:";
    project.edit("test/second.yaml", "benchmark:", patient);
    assert_eq!(with_flag("1", &["resume", "out"]), first);
    assert_ne!(with_flag("2", &["resume", "out"]), first);
}

#[test]
fn resume_measures_again_what_was_damaged_or_deleted() {
    let project = Fixture::new();
    project.run(&["--no-evals"]).exits(0);
    let before = project.record_files();
    let resumed = || {
        project.infersweep(&["resume", "out"]).exits(0);
        assert_eq!(project.concurrencies(), [1, 2, 3, 64]);
    };

    let (record, bytes) = &before[0];
    std::fs::write(record, &bytes[..100]).unwrap();
    project.infersweep(&["status", "out"]).says("2/3  pending");
    resumed();
    assert_eq!(project.record_files()[1..], before[1..]);

    let second = before[3].0.parent().unwrap();
    write(second, "state.json", "");
    project
        .infersweep(&["resume", "out"])
        .exits(2)
        .says("delete it and resume");
    std::fs::remove_file(second.join("state.json")).unwrap();
    resumed();
    assert_eq!(project.record_files()[1..], before[1..]);

    std::fs::remove_dir_all(second).unwrap();
    for command in [&["status", "out"][..], &["resume", "out", "--frozen"]] {
        project.infersweep(command).exits(2).says("is gone");
    }
    resumed();
    assert_eq!(project.record_files()[1..3], before[1..3]);
}

#[test]
fn resume_takes_a_project_that_has_moved() {
    let project = Fixture::new();
    project.run(&["second", "--no-evals"]).exits(0);
    let before = project.record_files();
    std::fs::create_dir(project.path().join("moved")).unwrap();
    for name in ["infersweep.yaml", "master.yaml", "test"] {
        std::fs::rename(
            project.path().join(name),
            project.path().join("moved").join(name),
        )
        .unwrap();
    }
    project
        .infersweep(&["resume", "out"])
        .exits(2)
        .says("--project");
    project
        .infersweep(&["resume", "out", "--project", "moved"])
        .exits(0);
    assert_eq!(project.record_files(), before);
}

#[test]
fn resume_scores_again_an_eval_whose_result_was_cut() {
    let project = Fixture::new();
    project.run(&["first", "--evals-only"]).exits(0);
    let rows = || read_json(project.path().join("out/agg_eval_all.json"));
    let result = rows()[0]["source"].as_str().unwrap().to_owned();
    write(&project.path().join("out"), &result, "{");
    project.infersweep(&["resume", "out"]).exits(0);
    assert_eq!(rows()[0]["score"], 1.0);
}
