//! Scoring a job's eval, and holding it against its threshold.

use std::fs;
use std::path::{Path, PathBuf};

use infersweep_eval::{self as eval, Data, Meta, ResultFile, Server};
use infersweep_launch::Deployment;
use infersweep_launch::deployment::{Symbol, Text};

use super::runner::Serving;
use super::{Activity, EvalData, EvalSpec, JobDir, JobSpec, Phase, Work, made_up};
use crate::failure::Blamed;
use crate::{Blame, Failure};

const ANSWER_KEY: &str = "answer-key.jsonl";

impl EvalSpec {
    /// The questions' data, downloaded if need be. Made-up questions go into `scratch`.
    pub(crate) fn locate(&self, scratch: &Path) -> Result<Data, Failure> {
        match &self.data {
            EvalData::Folder(folder) => Data::in_folder(&self.task, folder),
            EvalData::Download => Data::download(&self.task),
            EvalData::MadeUp => {
                let folder = scratch.join("made-up-questions");
                made_up::write_questions(&folder).blame(Blame::Cluster)?;
                Data::in_folder(&self.task, &folder)
            }
        }
        .blame(Blame::Recipe)
    }
}

/// Reads the questions before any engine starts, and gives the simulator their answers.
pub(super) fn prepare(
    spec: &JobSpec,
    dir: &JobDir,
    deployment: &mut Deployment,
) -> Result<Option<eval::Plan>, Failure> {
    // A script asks the questions itself.
    let ours = !matches!(spec.work, Work::Script { .. });
    let Some(wanted) = spec.eval.as_ref().filter(|_| ours) else {
        return Ok(None);
    };
    let data = wanted.locate(dir.path())?;
    let mut plan = eval::Plan::new(wanted.task.clone(), data, &deployment.served_model_name);
    plan.max_tokens = wanted.max_tokens;
    (plan.limit, plan.simulated, plan.quick) =
        (wanted.limit, spec.has_no_real_engine(), spec.quick);
    let questions = plan.questions().blame(Blame::Recipe)?;

    if spec.is_simulated() {
        questions
            .write_answer_key(&dir.logs().join(ANSWER_KEY))
            .blame(Blame::Cluster)?;
        let simulator = [Text::from(Symbol::Infersweep), "sim".into()];
        for process in deployment
            .processes
            .iter_mut()
            .filter(|p| p.argv.starts_with(&simulator))
        {
            let key = Text::from(Symbol::HostLogDir) + "/" + ANSWER_KEY;
            process.argv.extend(["--answer-key".into(), key]);
        }
    }
    Ok(Some(plan))
}

pub(super) fn ask(job: &Serving<'_>, plan: &eval::Plan) -> Result<(), Failure> {
    let server = Server::new(job.supervisor.endpoint()).blame(Blame::Recipe)?;
    job.each(&job.spec.missing_evals(job.dir), |conc| {
        let folder = job.dir.eval(conc);
        ready_folder(job, conc)?;
        let mut plan = plan.clone();
        plan.concurrency = conc;
        let scoring = Activity::new(Phase::Scoring, Some(conc));
        job.monitor.report(scoring);
        let mut progress = |now: eval::Progress| {
            job.monitor
                .report(scoring.at(now.answered as u64, Some(now.total as u64)));
        };
        let scored = eval::run(&plan, &server, &folder, &job.monitor.halt, &mut progress);
        for warning in scored.blame(Blame::Result)?.replies.warnings() {
            job.warn(warning);
        }
        Ok(())
    })
}

/// Readies an eval's folder: writes `meta_env.json`, and moves damaged results out of the way.
pub(super) fn ready_folder(job: &Serving<'_>, conc: u32) -> Result<(), Failure> {
    for file in result_files(&job.dir.eval(conc)) {
        if ResultFile::read(&file).is_err() {
            fs::rename(&file, file.with_added_extension("damaged")).blame(Blame::Cluster)?;
        }
    }
    let meta = Meta::try_from(job.setup.eval_meta(conc)).blame(Blame::Recipe)?;
    meta.write(&job.dir.eval(conc))
        .map(drop)
        .blame(Blame::Cluster)
}

pub(super) fn is_result_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with("results_") && name.ends_with(".json")
}

/// The result files of a folder, oldest first.
fn result_files(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries
        .map(|entry| entry.path())
        .filter(|p| is_result_file(p))
        .collect();
    paths.sort();
    paths
}

pub(super) fn is_scored(folder: &Path) -> bool {
    let files = result_files(folder);
    !files.is_empty() && files.iter().all(|file| ResultFile::read(file).is_ok())
}

/// Fails unless every score of every planned eval reaches the threshold.
pub(crate) fn judge(spec: &JobSpec, dir: &JobDir) -> Result<(), Failure> {
    let Some(EvalSpec {
        concurrencies,
        threshold,
        ..
    }) = &spec.eval
    else {
        return Ok(());
    };
    let mut problems = Vec::new();
    for &conc in concurrencies {
        let file = result_files(&dir.eval(conc))
            .pop()
            .map(|path| ResultFile::read(&path));
        let scores = file
            .transpose()
            .blame(Blame::Result)?
            .map(|f| f.scores)
            .unwrap_or_default();
        if scores.is_empty() {
            problems.push(format!("the eval at concurrency {conc} left no score"));
        }
        problems.extend(
            scores
                .iter()
                .filter(|score| score.value < *threshold)
                .map(|score| {
                    let (task, filter, value) = (&score.task, &score.filter, score.value);
                    format!(
                        "{task} ({filter}) scored {value:.4}, below its threshold of {threshold}"
                    )
                }),
        );
    }
    if problems.is_empty() {
        Ok(())
    } else {
        Err(Failure::new(Blame::Result, problems.join("\n")))
    }
}
