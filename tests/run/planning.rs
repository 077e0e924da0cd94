use super::fixture::Fixture;
use crate::support::write;

#[test]
fn a_dry_run_writes_nothing() {
    let project = Fixture::new();
    project
        .run(&["--dry-run"])
        .exits(0)
        .says("1 node, 2 GPUs, concurrency 1, 2, 64");
    assert!(!project.path().join("out").exists());
}

#[test]
fn conc_keeps_only_the_configs_own_concurrencies() {
    let project = Fixture::new();
    project.run(&["--conc", "5"]).exits(2).says("1, 2, 3, 64");
    project
        .run(&["--conc", "2", "3", "5", "--no-evals"])
        .exits(0)
        .says("concurrency 5");
    assert_eq!(project.concurrencies(), [2, 3]);
}

#[test]
fn a_broken_config_is_shown_at_its_line_and_blocks_only_itself() {
    let project = Fixture::new();
    project.edit("master.yaml", "conc-list: [3]", "conc-lsit: [3]");
    project
        .run(&["--dry-run"])
        .exits(1)
        .says("master.yaml:33")
        .says("did you mean `conc-list`");
    project.run(&["first", "--dry-run"]).exits(0);
    project
        .run(&["frist", "--dry-run"])
        .exits(2)
        .says("did you mean `first`");
}

#[test]
fn a_hostile_key_stays_inside_the_run_directory() {
    let project = Fixture::new();
    project.edit("master.yaml", "second:", "'../../$(touch x) <b>':");
    project.run(&["--conc", "3", "--no-evals"]).exits(0);
    assert_eq!(project.record_files().len(), 1);
    assert!(!project.path().join("x").exists());
}

#[test]
fn load_from_several_clients_is_merged_into_one_point() {
    let project = Fixture::new();
    write(
        project.path(),
        "here.yaml",
        "scheduler: local\nclient-nodes: 3\n",
    );
    project
        .run(&[
            "first",
            "--conc",
            "64",
            "--no-evals",
            "--cluster",
            "here.yaml",
        ])
        .exits(0);
    let (record, _) = project.record_files().remove(0);
    let name = record
        .file_name()
        .unwrap()
        .to_str()
        .unwrap()
        .strip_prefix("agg_")
        .unwrap();
    let raw = crate::support::read_json(record.with_file_name(name));
    assert_eq!(
        (&raw["completed"], &raw["max_concurrency"]),
        (&64.into(), &64.into())
    );
    assert!(record.with_file_name("logs/load-2.log").exists());
}

#[test]
fn conc_does_not_change_the_server_that_is_measured() {
    let project = Fixture::new();
    let engine = "engine: {type: command, command: [serve, --slots, '{concurrency}', '{port}']}";
    project.edit("test/first.yaml", "engine: sim", engine);
    project.edit("test/first.yaml", ", args: {speed: 5, }", "");
    project
        .run(&["first", "--conc", "2", "--dry-run"])
        .exits(0)
        .says("serve --slots 64");
}

#[test]
fn a_simulated_replay_needs_no_traces() {
    let project = Fixture::new();
    let fixed = "fixed-seq-len:\n      - isl: 8192\n        osl: 1024\n        search-space:";
    project.edit(
        "master.yaml",
        fixed,
        "agentic-coding:\n      - search-space:",
    );
    project.edit("master.yaml", "runner: b200", "runner: cluster:b200");
    project.edit("test/second.yaml", "benchmark: {type: sa-bench}", "");
    project
        .run(&["second", "--no-evals"])
        .exits(0)
        .says("made-up sessions");
    assert_eq!(project.records()[0]["scenario_type"], "agentic-coding");
}
