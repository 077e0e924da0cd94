//! Evals that a project's own command asks and scores.

use std::fs;

use infersweep_eval::ResultFile;
use infersweep_launch::deployment::Process;

use super::dir::is_json_named;
use super::serving::Serving;
use super::{command, eval};
use crate::failure::Blamed;
use crate::{Blame, Failure, StoreError};

/// The command writes among the logs, and its results count only once it has ended well. A harness
/// that fails may leave a score of zero, which `resume` would otherwise take for a finished eval.
pub(super) fn score(job: &Serving<'_>, process: &Process, conc: u32) -> Result<(), Failure> {
    let limit = job.spec.eval.as_ref().and_then(|eval| eval.limit);
    let mut process = process.clone();
    // Several jobs may share one start, and so one folder of logs.
    process.name = format!("eval-{}-c{conc}", job.spec.id);
    let scratch = job.dir.logs().join(&process.name);
    if scratch.exists() {
        fs::remove_dir_all(&scratch).map_err(StoreError::io(&scratch))?;
    }
    fs::create_dir_all(&scratch).map_err(StoreError::io(&scratch))?;
    let server = job.server()?;
    for (name, value) in [
        ("OPENAI_BASE_URL", format!("{}/v1", server.url())),
        ("EVAL_CONCURRENT_REQUESTS", conc.to_string()),
        ("CONC", conc.to_string()),
        (
            "EVAL_LIMIT",
            limit.map(|n| n.to_string()).unwrap_or_default(),
        ),
        ("EVAL_RESULT_DIR", scratch.display().to_string()),
    ] {
        process.env.insert(name.to_owned(), value.into());
    }
    command::run(job, &process)?;
    job.proceed()?;

    let results = command::json_files(&scratch).filter(|file| is_json_named(file, "results"));
    let results: Vec<_> = results.collect();
    if results.is_empty() {
        let message = format!(
            "the eval's command left no results*.json in {}",
            scratch.display()
        );
        return Err(Failure::new(Blame::Result, message));
    }
    for path in &results {
        ResultFile::read(path).blame(Blame::Result)?;
    }
    eval::keep(job, conc, &results)
}
