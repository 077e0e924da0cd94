//! What an earlier release wrote still opens, and what a later one wrote is refused.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{DRY_RUN, copy_of, edit, files_under, format_1};
use crate::support::{Ran, binary, read_json, run};

const JOB: &str = "run/jobs/old_8k1k_1p-tp2-1d-tp2";
const RESUME: &[&str] = &["resume", "run", "--frozen"];

fn record(folder: &Path, concurrency: u32) -> PathBuf {
    let (job, mark) = (folder.join(JOB), format!("_conc{concurrency}_"));
    let mut files = files_under(&job).into_iter();
    job.join(
        files
            .find(|file| file.starts_with("agg_") && file.contains(&mark))
            .unwrap(),
    )
}

#[test]
fn the_first_releases_files_open() {
    let dir = format_1();
    let here = dir.path();
    run(here, DRY_RUN)
        .exits(0)
        .says("#SBATCH --partition=batch");
    run(here, &["status", "run"]).exits(0).says("finished");
    let report = run(here, &["report", "run", "--format", "csv"]).exits(0);
    let throughput = read_json(record(here, 2))["tput_per_gpu"].to_string();
    report.says(&throughput);
    run(here, &["report", "run", "--format", "table"])
        .exits(0)
        .says("gsm8k");
    run(here, RESUME).exits(0).says("2 points and 1 eval");
}

#[test]
fn a_full_disk_loses_no_point_and_the_frozen_job_measures_the_rest() {
    let dir = format_1();
    let here = dir.path();
    let finished = fs::read(record(here, 2)).unwrap();
    fs::remove_file(record(here, 64)).unwrap();
    // With the signal ignored, a write past the limit fails halfway, as on a full disk.
    for blocks in ["0", "1", "8"] {
        let limited = Command::new("sh")
            .args(["-c", r#"trap '' XFSZ; ulimit -f "$0"; exec "$@""#, blocks])
            .arg(binary())
            .args(RESUME)
            .current_dir(here)
            .output();
        Ran::from(limited.unwrap()).exits(2).says("free space");
        run(here, &["report", "run", "--format", "table"]).says("TP2");
        assert!(!files_under(here).iter().any(|file| file.ends_with(".part")));
    }
    run(here, RESUME).exits(0).says("2 points and 1 eval");
    assert_eq!(fs::read(record(here, 2)).unwrap(), finished);
    assert_eq!(read_json(record(here, 64))["conc"], 64);
}

#[test]
fn a_project_that_has_moved_is_named_as_the_cause() {
    let dir = copy_of("tests/fixtures/format-1");
    fs::remove_file(record(dir.path(), 64)).unwrap();
    run(dir.path(), RESUME)
        .exits(1)
        .says("its working folder /project does not exist");
}

#[test]
fn a_newer_format_is_refused() {
    let job = format!("{JOB}/job.json");
    let (yaml, json) = ("format: ", "\"format\": ");
    for (file, key, args) in [
        ("infersweep.yaml", yaml, DRY_RUN),
        ("cluster.yaml", yaml, DRY_RUN),
        ("run/run.json", json, &["status", "run"]),
        ("run/run.json", json, RESUME),
        ("run/plan.json", json, &["report", "run"]),
        (&job, json, RESUME),
    ] {
        let dir = format_1();
        edit(dir.path(), file, &format!("{key}1"), &format!("{key}99"));
        let ran = run(dir.path(), args);
        assert!(matches!(ran.code, Some(1 | 2)), "{file}: {ran:?}");
        ran.says(file).says("format 99");
    }
}
