//! Slips on the command line and in the project file, which must not pass in silence.

use super::fixture::Fixture;
use crate::support::git;

#[test]
fn a_mistyped_rule_or_filter_is_pointed_out() {
    let project = Fixture::new();
    for command in [
        &["check"][..],
        &["run", "--dry-run"],
        &["matrix", "full-sweep"],
    ] {
        let typed = [command, &["--allow", "gpu-cuont"]].concat();
        project.infersweep(&typed).says("did you mean `gpu-count`");
    }
    project.settings("rules: {gpu-cuont: error}");
    project
        .infersweep(&["check"])
        .says("did you mean `gpu-count`");
    project
        .infersweep(&["matrix", "full-sweep", "--precision", "FP8"])
        .exits(0)
        .says("no job is left");
}

#[test]
fn an_output_that_would_replace_other_work_is_refused() {
    let project = Fixture::new();
    let run = |out| project.infersweep(&["run", "second", "--quick", "--no-evals", "--out", out]);
    run("master.yaml").exits(2).says("is a file");
    run("my run").exits(0);
    run("my run").exits(2).says("`infersweep resume 'my run'`");
    project
        .infersweep(&["report", "my run", "--out", "master.yaml"])
        .exits(2)
        .says("name another --out");
    let sim = crate::support::Sim::start(&[]);
    project
        .infersweep(&["eval", "run", "--base-url", &sim.url, "--out", "my run"])
        .exits(2)
        .says("is a run directory");
}

#[test]
fn another_repository_is_not_taken_for_inferencex() {
    let project = Fixture::new();
    let git = |args: &[&str]| git(project.path(), args);
    git(&["init", "--initial-branch", "main"]);
    git(&["add", "."]);
    git(&["commit", "-m", "base"]);
    let warns = || {
        project
            .infersweep(&["changelog", "add"])
            .stderr
            .contains("a clone of another")
    };

    git(&[
        "remote",
        "add",
        "origin",
        "git@github.com:example/InferenceX.git",
    ]);
    assert!(!warns());
    git(&[
        "remote",
        "set-url",
        "origin",
        "https://github.com/example/sweeps",
    ]);
    assert!(warns());
    let sim = crate::support::Sim::start(&[]);
    let mut signoff = crate::support::infersweep(
        project.path(),
        &["signoff", "--pr", "7", "--api-url", &sim.url],
    );
    let refused = signoff.env_remove("GITHUB_REPOSITORY").output().unwrap();
    assert!(String::from_utf8_lossy(&refused.stderr).contains("or give --repo"));
    project.settings("repository: https://github.com/example/sweeps");
    assert!(!warns());
}
