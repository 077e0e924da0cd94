//! `infersweep init` and `infersweep completions`.

use std::fs;
use std::path::Path;
use std::process::Command;

use infersweep_source::{Findings, Tree, yaml};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Ran, read_json, repository, run, write};

fn demo() -> TempDir {
    let dir = TempDir::new().unwrap();
    run(dir.path(), &["init"]).exits(0);
    dir
}

fn files(folder: &Path, under: &str) -> Vec<String> {
    Tree::folder(folder).files(under).unwrap().to_vec()
}

fn value(folder: &Path, path: &str) -> Value {
    let file = Tree::folder(folder).read(path).unwrap();
    json!(yaml::parse(&file, &mut Findings::new()).unwrap())
}

#[test]
fn a_new_project_is_clean_and_runs() {
    let dir = TempDir::new().unwrap();
    let here = dir.path();
    run(here, &["init", "new/my démo"])
        .exits(0)
        .says("infersweep run --project 'new/my démo'");
    let project = here.join("new/my démo");
    run(&project, &["check"])
        .exits(0)
        .says("0 error(s), 0 warning(s)");
    run(&project, &["run", "--quick", "--out", "out"])
        .exits(0)
        .says("4 jobs, 8 points and 1 eval");
    let scores = read_json(project.join("out/agg_eval_all.json"));
    assert_eq!(scores[0]["simulated"], true);
    let cluster = ["run", "--cluster", "clusters/example.yaml", "--dry-run"];
    run(&project, &cluster).exits(0).says("#SBATCH");
}

#[test]
fn its_configs_and_recipes_are_the_quickstarts() {
    let (demo, quickstart) = (demo(), repository("examples/quickstart"));
    for folder in ["configs", "recipes"] {
        let paths = files(&quickstart, folder);
        assert!(!paths.is_empty());
        assert_eq!(files(demo.path(), folder), paths);
        for path in &paths {
            assert_eq!(value(demo.path(), path), value(&quickstart, path), "{path}");
        }
    }
    let [ours, theirs] = [demo.path(), &quickstart].map(|it| value(it, "infersweep.yaml"));
    assert_eq!(ours["simulator"], theirs["simulator"]);
}

#[test]
fn each_file_names_a_schema_beside_it_that_it_satisfies() {
    let demo = demo();
    let mut paths = files(demo.path(), "");
    paths.retain(|path| path.ends_with(".yaml"));
    assert_eq!(paths.len(), 5);
    for path in &paths {
        let file = demo.path().join(path);
        let text = fs::read_to_string(&file).unwrap();
        let hint = text.lines().next().unwrap();
        let hint = hint.strip_prefix("# yaml-language-server: $schema=");
        let schema = read_json(file.with_file_name(hint.unwrap()));
        let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
        compiler.add_resource("urn:hint", schema).unwrap();
        let index = compiler.compile("urn:hint", &mut schemas).unwrap();
        if let Err(error) = schemas.validate(&value(demo.path(), path), index) {
            panic!("{path}: {error:#}");
        }
    }
}

#[test]
fn a_file_in_the_way_stays_and_nothing_is_written() {
    let dir = TempDir::new().unwrap();
    let mine = write(dir.path(), "clusters/example.yaml", "mine");
    run(dir.path(), &["init"])
        .exits(2)
        .says("clusters/example.yaml");
    assert_eq!(fs::read_to_string(mine).unwrap(), "mine");
    assert_eq!(files(dir.path(), ""), ["clusters/example.yaml"]);

    run(dir.path(), &["init", "clusters/example.yaml"])
        .exits(2)
        .says("name another folder");
}

#[test]
fn a_dangling_link_is_not_written_through() {
    let dir = TempDir::new().unwrap();
    std::os::unix::fs::symlink("elsewhere", dir.path().join("infersweep.yaml")).unwrap();
    run(dir.path(), &["init"]).exits(2).says("overwrite");
    assert!(!dir.path().join("elsewhere").exists());
}

#[test]
fn a_second_init_writes_only_what_is_missing() {
    let demo = demo();
    fs::remove_file(demo.path().join("schemas/master.json")).unwrap();
    let again = run(demo.path(), &["init"]).exits(0);
    assert_eq!(again.stdout, "./schemas/master.json\n");
}

#[test]
fn an_inferencex_checkout_is_left_alone() {
    for runners in [
        "configs/runners.yaml",
        "inferencex-e2e/configs/runners.yaml",
    ] {
        let dir = TempDir::new().unwrap();
        write(dir.path(), runners, "labels: {}\n");
        run(dir.path(), &["init"])
            .exits(2)
            .says("is a project already");
        assert_eq!(files(dir.path(), ""), [runners]);
    }
}

#[test]
fn bash_completes_a_flag_and_the_other_shells_get_a_script() {
    let here = Path::new(".");
    for shell in ["zsh", "fish", "elvish", "powershell"] {
        run(here, &["completions", shell]).exits(0).says("simulate");
    }
    let dir = TempDir::new().unwrap();
    let script = run(here, &["completions", "bash"]).exits(0).stdout;
    let press_tab = r#"source "$1"; COMP_WORDS=(infersweep run --simu); COMP_CWORD=2
        _infersweep infersweep --simu run; echo "${COMPREPLY[@]}""#;
    let bash = Command::new("bash")
        .args(["-c", press_tab, "bash"])
        .arg(write(dir.path(), "completions", script))
        .output();
    assert_eq!(Ran::from(bash.unwrap()).stdout, "--simulate\n");
}
