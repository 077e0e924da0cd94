//! Points that a recipe's own command, or an InferenceX script, measures.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, SystemTime};

use infersweep_launch::deployment::{Kind, Process};
use infersweep_measurement::{FailureLimit, Measurement};
use infersweep_source::Tree;
use serde_json::Value;

use super::dir::is_json_named;
use super::serving::Serving;
use super::{Activity, Phase, eval, point};
use crate::failure::Blamed;
use crate::{Blame, Failure, store};

/// Runs the command once. It leaves a raw result for each concurrency, anywhere in the log folder.
pub(super) fn run_custom(job: &Serving<'_>, process: &Process) -> Result<(), Failure> {
    let ran = run(job, process);
    let logs = job.dir.logs();
    let raws: Vec<Value> = json_files(&logs)
        .filter_map(|path| store::read(&path).ok())
        .collect();
    let kept = job.each(|conc| {
        let is_wanted =
            |raw: &&Value| raw["max_concurrency"] == conc && raw["duration"].is_number();
        let message = match raws.iter().filter(is_wanted).collect::<Vec<_>>()[..] {
            [raw] => return keep(job, conc, "custom command", raw),
            [] => "no result",
            _ => "several results",
        };
        let logs = logs.display();
        let advice = format!("it must leave one JSON file with this `max_concurrency` in {logs}");
        Err(Failure::new(
            Blame::Result,
            format!("the command left {message}; {advice}"),
        ))
    });
    ran.and(kept)
}

/// Runs the script, which starts the engine and measures one point or scores one eval.
pub(super) fn run_script(job: &Serving<'_>, result_file: &str) -> Result<(), Failure> {
    let script = job
        .spec
        .deployment
        .processes
        .iter()
        .find(|process| process.kind == Kind::Client);
    let before = in_project(job);
    // A script whose clean-up fails may have measured well.
    let ran = run(job, script.ok_or("the job's deployment has no script to run; plan the run again with `infersweep resume`").blame(Blame::Recipe)?);
    // InferenceX's scripts write into the project, where the files of earlier runs may lie too.
    let fresh = in_project(job)
        .into_iter()
        .filter(|file| !before.contains(file));
    let logs = job.dir.logs();
    let left: Vec<_> = json_files(&logs)
        .chain(fresh.map(|(path, _)| path))
        .collect();
    let only = |what: &str, is_wanted: &dyn Fn(&Path) -> bool| {
        match left
            .iter()
            .filter(|path| is_wanted(path))
            .collect::<Vec<_>>()[..]
        {
            [path] => Ok(path),
            [] => Err(format!(
                "the script left no {what} in $RESULT_DIR or the project's folder"
            )),
            _ => Err(format!(
                "there are several {what}; have the script write to $RESULT_DIR"
            )),
        }
        .blame(Blame::Result)
    };

    let kept = job.each(|conc| {
        if job.spec.eval.is_some() {
            let file = only("results_*.json", &|path| is_json_named(path, "results_"))?;
            store::read::<Value>(file).blame(Blame::Result)?;
            return eval::keep(job, conc, std::slice::from_ref(file));
        }
        let file = only(result_file, &|path| path.ends_with(result_file))?;
        let raw = store::read(file).blame(Blame::Result)?;
        keep(job, conc, "benchmark script", &raw)
    });
    ran.and(kept)
}

/// The files at the top of the project's folder, with the time of their last change.
fn in_project(job: &Serving<'_>) -> HashSet<(PathBuf, SystemTime)> {
    let entries = fs::read_dir(&job.spec.project)
        .into_iter()
        .flatten()
        .flatten();
    entries
        .filter_map(|entry| Some((entry.path(), entry.metadata().ok()?.modified().ok()?)))
        .collect()
}

/// A growing log counts as progress.
pub(super) fn run(job: &Serving<'_>, process: &Process) -> Result<(), Failure> {
    let running = job.supervisor.spawn(&job.supervisor.bind(process)?)?;
    let log = job.dir.log(&process.name);
    while !running.is_done()? {
        job.proceed()?;
        let logged = fs::metadata(&log).map_or(0, |log| log.len());
        job.monitor
            .report(Activity::new(Phase::Command, None).at(logged, None));
        thread::sleep(Duration::from_millis(100));
    }
    Ok(())
}

pub(super) fn json_files(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let files = Tree::folder(folder)
        .files("")
        .unwrap_or_default()
        .into_iter();
    files
        .filter(|file| file.ends_with(".json"))
        .map(|file| folder.join(file))
}

fn keep(job: &Serving<'_>, conc: u32, fallback_client: &str, raw: &Value) -> Result<(), Failure> {
    store::write(&job.dir.raw_result(&job.setup.stem(conc)), raw)?;
    trustworthy(raw, conc).blame(Blame::Result)?;
    let client = if raw["infersweep"].is_object() {
        "infersweep bench"
    } else {
        fallback_client
    };
    let measurement = Measurement::from_json(raw).blame(Blame::Result)?;
    point::record(job, conc, client, &measurement)
}

/// Holds another client's result to the rules of the built-in one.
fn trustworthy(raw: &Value, conc: u32) -> Result<(), String> {
    let number = |field: &str| raw[field].as_f64();
    if let Some(measured) = number("max_concurrency").filter(|&n| n != f64::from(conc)) {
        return Err(format!("the result was measured at concurrency {measured}"));
    }
    if number("total_output_tokens")
        .or(number("output_throughput"))
        .is_none_or(|n| n <= 0.0)
    {
        return Err("the result has no output tokens".to_owned());
    }
    if raw["infersweep"]["partial"] == true {
        return Err("the result is partial: its client was stopped".to_owned());
    }
    match (number("completed"), number("num_prompts")) {
        (Some(completed), Some(sent))
            if FailureLimit::FIXED_LENGTH
                .is_exceeded_by((sent - completed) as u64, sent as u64) =>
        {
            Err(format!("only {completed} of {sent} requests succeeded"))
        }
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::trustworthy;

    #[test]
    fn another_clients_result_is_held_to_the_same_rules() {
        let good = json!({
            "max_concurrency": 4, "num_prompts": 40, "completed": 38, "total_output_tokens": 900,
        });
        assert_eq!(trustworthy(&good, 4), Ok(()));
        for (field, value) in [
            ("max_concurrency", 8),
            ("completed", 37),
            ("total_output_tokens", 0),
        ] {
            let mut bad = good.clone();
            bad[field] = value.into();
            assert!(trustworthy(&bad, 4).is_err(), "{field}");
        }
    }
}
