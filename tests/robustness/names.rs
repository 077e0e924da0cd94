//! A config's text stays text.

use std::fs;
use std::process::Command;

use super::{DRY_RUN, edit, files_under, format_1};
use crate::support::{Ran, run};

const HOSTILE: &str =
    "../../../$(touch made)`touch made`'\";touch made;<img src=x>[a](b)|\ntouch made\n\u{1b}[2J";

#[test]
fn hostile_labels_stay_in_the_run_directory_and_are_neither_code_nor_markup() {
    let dir = format_1();
    let here = dir.path();
    let quoted = serde_json::to_string(HOSTILE).unwrap();
    edit(
        here,
        "master.yaml",
        "old:\n",
        &format!("{quoted}:\n")
            .replace("[a](b)", "")
            .replace("[2J", ""),
    );
    for line in [
        "model: example/old-8b",
        "model-prefix: old",
        "runner: h100",
        "precision: fp8",
    ] {
        let key = line.split(':').next().unwrap();
        edit(here, "master.yaml", line, &format!("{key}: {quoted}"));
    }
    let before = files_under(here);

    let args = [
        "run",
        "--quick",
        "--no-check",
        "--no-evals",
        "--out",
        "a/b/out",
    ];
    let ran = run(here, &args).exits(0);
    assert!(!(ran.stdout + &ran.stderr).contains('\u{1b}'));
    let page = fs::read_to_string(here.join("a/b/out/report.html")).unwrap();
    assert!(page.contains("img src") && !page.contains("<img"));
    let markdown = run(here, &["report", "a/b/out", "--format", "markdown"])
        .exits(0)
        .stdout;
    assert!(markdown.contains("img src"));
    let unescaped = markdown.replace("\\<", "").replace("\\[", "");
    assert!(
        !unescaped.contains("<img") && !unescaped.contains("[a](b)"),
        "{markdown}"
    );

    // The script, with the line that starts the job left out.
    let script = run(here, &[DRY_RUN, &["--no-check"]].concat())
        .exits(0)
        .says("#SBATCH")
        .stdout;
    let script = script.replace("\nexec ", "\n: ");
    let shell = Command::new("bash")
        .args(["-c", &script])
        .current_dir(here)
        .output();
    Ran::from(shell.unwrap()).exits(0);

    let mut after = files_under(here);
    after.retain(|file| !file.starts_with("a/b/out/") || file.ends_with("/made"));
    assert_eq!(after, before);
}
