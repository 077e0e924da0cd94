//! After an edit, `resume` measures only what is new.

use serde_json::json;

use super::fixture::Fixture;
use super::one_file::{LOAD, with_recipe};
use crate::support::{Ran, binary, infersweep, read_json, records, run, write};

fn contents(project: &Fixture) -> Vec<Vec<u8>> {
    project
        .record_files()
        .into_iter()
        .map(|(_, bytes)| bytes)
        .collect()
}

/// Resumes, and returns how many of the earlier records are still there.
fn kept_by_resume(project: &Fixture) -> usize {
    let before = contents(project);
    project.infersweep(&["resume", "out"]).exits(0);
    let after = contents(project);
    before
        .iter()
        .filter(|record| after.contains(record))
        .count()
}

#[test]
fn a_concurrency_is_added_or_removed_alone() {
    let project = Fixture::new();
    project.run(&["first", "--no-evals"]).exits(0);
    project.edit("master.yaml", "[1, 2, 64]", "[1, 2, 8, 64]");
    assert_eq!(
        (kept_by_resume(&project), project.concurrencies()),
        (3, vec![1, 2, 8, 64])
    );
    assert!(!project.path().join("out/superseded").exists());

    project.edit("master.yaml", "[1, 2, 8, 64]", "[8, 2]");
    assert_eq!(
        (kept_by_resume(&project), project.concurrencies()),
        (2, vec![2, 8])
    );
    assert_eq!(project.starts(), 2);
}

#[test]
fn undoing_an_edit_brings_its_points_back_unless_they_were_deleted() {
    let project = Fixture::new();
    project.run(&["first", "--no-evals"]).exits(0);
    let first = contents(&project);
    let resume = || project.infersweep(&["resume", "out"]).exits(0);

    project.recipe("first", "tokens-per-event: 2");
    assert_eq!(kept_by_resume(&project), 0);
    project.recipe("first", "");
    resume().says("took back the results at concurrency 1, 2, 64");
    assert_eq!((contents(&project), project.starts()), (first.clone(), 0));

    project.edit("master.yaml", "[1, 2, 64]", "[1, 64]");
    resume();
    project.edit("master.yaml", "[1, 64]", "[1, 2, 64]");
    resume().says("took back the results at concurrency 2 ");
    assert_eq!((contents(&project), project.starts()), (first, 0));

    let record = project.record_files().remove(0).0;
    std::fs::remove_file(&record).unwrap();
    resume();
    assert_eq!(project.starts(), 1);
    std::fs::remove_dir_all(record.parent().unwrap()).unwrap();
    resume();
    assert_eq!(project.starts(), 1);
}

#[test]
fn an_entry_is_split_and_its_halves_change_places() {
    let project = Fixture::new();
    project.run(&["first", "--no-evals"]).exits(0);
    let rest = "\n            srt-recipe: first.yaml\n            num-nodes: 1\n            \
        worker: {num-worker: 1, tp: 2, ep: 1, dp-attn: false}\n          - conc-list: ";
    project.edit("master.yaml", "[1, 2, 64]", &format!("[1, 2]{rest}[64]"));
    assert_eq!(kept_by_resume(&project), 3);
    project.edit(
        "master.yaml",
        &format!("[1, 2]{rest}[64]"),
        &format!("[64]{rest}[1, 2]"),
    );
    assert_eq!(kept_by_resume(&project), 3);
    assert_eq!(
        (project.starts(), project.concurrencies()),
        (1, vec![1, 2, 64])
    );
}

#[test]
fn a_higher_concurrency_that_changes_the_servers_flags_changes_every_point() {
    let recipe = |concurrencies: &str| {
        let command = json!([
            binary(),
            "sim",
            "--port={port}",
            "--max-batch={concurrency}"
        ]);
        format!(
            "engine: {{type: command, command: {command}}}\n\
             benchmark: {{isl: 16, osl: 4, concurrencies: {concurrencies}, use_chat_template: false}}"
        )
    };
    let dir = with_recipe(&recipe("[2]"));
    run(dir.path(), &["run", "toy.yaml", "--quick", "--out", "r"]).exits(0);
    for (concurrencies, differs) in [("[1, 2]", false), ("[2, 4]", true)] {
        write(dir.path(), "toy.yaml", recipe(concurrencies));
        let again = ["run", "toy.yaml", "--quick", "--dry-run", "--reuse", "r"];
        let said = run(dir.path(), &again).exits(0).stderr;
        assert_eq!(said.contains("differs in {concurrency}"), differs, "{said}");
    }
}

#[test]
fn the_simulators_settings_count_only_where_they_have_an_effect() {
    let project = Fixture::single_node("[2]");
    project.edit("test/single.yaml", "speed: 5, ", "");
    project.edit(
        "test/single.yaml",
        "roles:",
        "frontend: {type: dynamo}\nroles:",
    );
    project.settings("simulator: {speed: 5, eval-accuracy: 0.95}");
    project.run(&["--no-evals"]).exits(0);
    for process in ["agg-0", "frontend-0"] {
        let job = project.record_files().remove(0).0;
        let log = job.with_file_name(format!("logs/{process}.log"));
        let log = std::fs::read_to_string(log).unwrap();
        assert!(!log.contains("has no effect"), "{log}");
    }

    project.settings("simulator: {speed: 5, eval-accuracy: 0.9}");
    assert_eq!(kept_by_resume(&project), 1);
    project.settings("simulator: {speed: 6, eval-accuracy: 0.9}");
    assert_eq!(kept_by_resume(&project), 0);
}

#[test]
fn jobs_that_kept_the_simulators_accuracy_among_their_flags_are_not_run_again() {
    let project = Fixture::new();
    project.settings("simulator: {eval-accuracy: 0.95}");
    project.run(&["first"]).exits(0);
    for job in std::fs::read_dir(project.path().join("out/jobs")).unwrap() {
        let file = job.unwrap().path().join("job.json");
        let mut spec = read_json(&file);
        if let Some(eval) = spec["eval"].as_object_mut() {
            eval.remove("simulated_accuracy").unwrap();
        }
        let argv = &mut spec["deployment"]["processes"]["nodes"][0]["argv"];
        let flag = [json!("--accuracy"), json!("0.95")];
        argv.as_array_mut().unwrap().extend(flag);
        std::fs::write(file, spec.to_string()).unwrap();
    }
    assert_eq!(kept_by_resume(&project), 3);
    assert!(!project.path().join("out/superseded").exists());
}

#[test]
fn a_config_that_the_run_never_had_is_not_started() {
    let project = Fixture::single_node("[2]");
    project.run(&["--no-evals"]).exits(0);
    let master = std::fs::read_to_string(project.path().join("master.yaml")).unwrap();
    write(
        project.path(),
        "master.yaml",
        master.replacen("single:", "colleague:", 1) + &master,
    );
    assert_eq!((kept_by_resume(&project), project.records().len()), (1, 1));
}

#[test]
fn credentials_and_spellings_change_freely_and_other_variables_do_not() {
    let project = Fixture::single_node("[2]");
    let with = |key: &str, mode: &str, args: &[&str]| {
        let mut command = infersweep(project.path(), args);
        let output = command
            .env("ENGINE_API_KEY", key)
            .env("MODE", mode)
            .output();
        Ran::from(output.unwrap()).exits(0)
    };
    let env = "env: {A: $ENGINE_API_KEY, HF_TOKEN: typed}, args:";
    project.recipe("single", "tokens-per-event: $MODE");
    project.edit("test/single.yaml", "args:", env);
    with(
        "old",
        "1",
        &["run", "--quick", "--no-evals", "--out", "out"],
    );
    let first = contents(&project);

    project.edit("test/single.yaml", "typed", "renewed");
    project.edit(
        "test/single.yaml",
        "speed: 5, tokens-per-event: $MODE",
        "tokens_per_event: $MODE, speed: 5",
    );
    with("new", "1", &["resume", "out"]);
    assert_eq!(contents(&project), first);
    with("new", "2", &["resume", "out"]).says("its inputs have changed ($MODE)");
    assert_ne!(contents(&project), first);
}

#[test]
fn the_password_of_a_url_is_not_stored_and_changes_freely() {
    let project = Fixture::single_node("[2]");
    let cluster = "scheduler: local\nenv: {STORE: 'redis://u:madeUp@one', GITHUB_TOKEN_RO: madeUp}";
    write(project.path(), "c.yaml", cluster);
    project
        .run(&["--no-evals", "--cluster", "c.yaml"])
        .exits(0)
        .says("the secret STORE is typed");
    let out = project.path().join("out");
    for file in infersweep_source::Tree::folder(&out).files("").unwrap() {
        let bytes = std::fs::read(out.join(&file)).unwrap();
        assert!(
            !String::from_utf8_lossy(&bytes).contains("madeUp"),
            "{file}"
        );
    }
    project.edit("c.yaml", "madeUp", "renewed");
    assert_eq!(kept_by_resume(&project), 1);
    project.edit("c.yaml", "@one", "@two");
    assert_eq!(kept_by_resume(&project), 0);
}

#[test]
fn entries_that_differ_in_a_declared_field_are_labelled_with_it() {
    let project = Fixture::single_node("[2]");
    project.settings("fields: {cache-share: number}");
    let both = "single.yaml, cache-share: 0.5}\n          \
        - {tp: 2, conc-list: [2], srt-recipe: single.yaml, cache-share: 0.9}";
    project.edit("master.yaml", "single.yaml}", both);
    project
        .run(&["--no-evals"])
        .exits(0)
        .says("cache-share=0.5")
        .says("cache-share=0.9");
    for record in project.records() {
        assert!(record["infersweep"]["params"]["cache-share"].is_number());
    }
}

#[test]
fn a_kept_point_is_labelled_with_a_new_axis() {
    let recipe = |value: &str| {
        format!("engine: sim\nroles: {{agg: {{args: {{max-batch: {value}}}}}}}\n{LOAD}}}\n")
    };
    let dir = with_recipe(&recipe("1"));
    run(dir.path(), &["run", "toy.yaml", "--out", "r"]).exits(0);
    write(
        dir.path(),
        "toy.yaml",
        recipe("'{seqs}'") + "sweep: {seqs: [1, 2]}",
    );
    run(dir.path(), &["resume", "r"]).exits(0);
    assert!(!dir.path().join("r/superseded").exists());
    let records = records(&dir.path().join("r"));
    let with_one = records
        .iter()
        .filter(|it| it["infersweep"]["params"]["seqs"] == 1);
    assert_eq!((with_one.count(), records.len()), (2, 4));
}

/// Makes the first point one that a cluster has measured.
fn move_to_slurm(project: &Fixture) {
    let job = &project.record_files()[0].0.with_file_name("job.json");
    let mut spec = read_json(job);
    spec["cluster"]["scheduler"] = json!("slurm");
    std::fs::write(job, spec.to_string()).unwrap();
}

#[test]
fn a_point_from_other_hardware_is_not_reused() {
    let project = Fixture::single_node("[2]");
    project.run(&["--no-evals"]).exits(0);
    move_to_slurm(&project);
    for (cluster, directives, said) in [
        ("sbatch-options: {comment: a}", "{mem: 0}", "were the same"),
        ("gres: 'gpu:h200:{gpus}'", "{}", "differs in sbatch.gres"),
        (
            "sbatch-options: {constraint: h200}",
            "{}",
            "differs in sbatch.constraint",
        ),
        ("", "{constraint: h200}", "differs in sbatch.constraint"),
    ] {
        write(
            project.path(),
            "c.yaml",
            format!("scheduler: slurm\n{cluster}"),
        );
        project.recipe("single", "");
        let directives = format!("sbatch_directives: {directives}\nroles:");
        project.edit("test/single.yaml", "roles:", &directives);
        let dry = "run --quick --no-evals --dry-run --cluster c.yaml --reuse out";
        project
            .infersweep(&Vec::from_iter(dry.split(' ')))
            .says(said);
    }
}

#[test]
fn a_variable_in_an_option_that_chooses_hardware_counts() {
    let project = Fixture::single_node("[2]");
    project.run(&["--no-evals"]).exits(0);
    move_to_slurm(&project);
    for (cluster, counts) in [
        ("sbatch-options: {constraint: $KIND}", true),
        ("partition: $KIND", true),
        ("srun-options: {cpu-bind: $KIND}", true),
        ("sbatch-options: {comment: $KIND}", false),
    ] {
        write(
            project.path(),
            "c.yaml",
            format!("scheduler: slurm\n{cluster}"),
        );
        let said = Ran::from(
            infersweep(
                project.path(),
                &[
                    "run",
                    "--quick",
                    "--no-evals",
                    "--dry-run",
                    "--cluster",
                    "c.yaml",
                    "--reuse",
                    "out",
                ],
            )
            .env("KIND", "h200")
            .output()
            .unwrap(),
        );
        assert_eq!(said.stderr.contains("$KIND"), counts, "{}", said.stderr);
    }
}
