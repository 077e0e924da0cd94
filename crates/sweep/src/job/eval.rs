//! Scoring a job's eval, and holding it against its threshold.

use std::fs;
use std::path::{Path, PathBuf};

use infersweep_eval::{self as eval, Data, Folder, Gate, Meta, Thresholds};
use infersweep_launch::Deployment;
use infersweep_openai::Server;
use infersweep_results::Setup;
use infersweep_source::write_whole;

use super::server::models;
use super::serving::Serving;
use super::{Activity, EvalData, JobDir, JobSpec, Phase, Questions, made_up};
use crate::failure::Blamed;
use crate::{Blame, Failure, StoreError};

const ANSWER_KEY: &str = "answer-key.jsonl";

impl Questions {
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

fn plan(spec: &JobSpec, dir: &JobDir, wanted: &Questions) -> Result<eval::Plan, Failure> {
    let data = wanted.locate(dir.path())?;
    let model = &spec.deployment.served_model_name;
    let mut plan = eval::Plan::new(wanted.task.clone(), data, model);
    plan.set_max_tokens(wanted.max_tokens);
    plan.max_completion_tokens = wanted.max_completion_tokens;
    plan.limit = spec.eval.as_ref().and_then(|eval| eval.limit);
    (plan.simulated, plan.quick) = (spec.has_no_real_engine(), spec.quick);
    Ok(plan)
}

/// Reads the questions before any engine starts, and gives the simulator their answers.
pub(super) fn prepare(
    spec: &JobSpec,
    dir: &JobDir,
    deployment: &mut Deployment,
) -> Result<(), Failure> {
    let Some(wanted) = spec.questions_to_ask() else {
        return Ok(());
    };
    let plan = plan(spec, dir, wanted)?;
    let questions = plan.questions().blame(Blame::Recipe)?;
    if spec.is_simulated() {
        questions
            .write_answer_key(&dir.logs().join(ANSWER_KEY))
            .blame(Blame::Cluster)?;
        deployment.give_answer_key(ANSWER_KEY, wanted.simulated_accuracy);
    }
    Ok(())
}

pub(super) fn ask(job: &Serving<'_>, wanted: &Questions) -> Result<(), Failure> {
    let plan = plan(job.spec, job.dir, wanted)?;
    for warning in plan.questions().blame(Blame::Recipe)?.warnings() {
        job.warn(warning.clone());
    }
    let server = job.server()?;
    job.each(|conc| {
        let folder = job.dir.eval(conc);
        ready_folder(job, conc)?;
        let mut plan = plan.clone();
        plan.concurrency = conc;
        if let Some(context) = smaller_context(wanted, &server, &plan.model)
            && let Some(note) = plan.fit_into(context).blame(Blame::Recipe)?
        {
            job.warn(note);
        }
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

/// The context that the server lists for `model`, if the limit on a reply was derived from a larger one.
fn smaller_context(wanted: &Questions, server: &Server, model: &str) -> Option<u32> {
    let assumed = wanted.assumed_context?;
    let listed = models(server).ok()?;
    let context = listed.iter().find(|it| it.id == model)?.context?;
    (context < assumed).then_some(context)
}

/// Readies an eval's folder: writes `meta_env.json`, and moves damaged results out of the way.
fn ready_folder(job: &Serving<'_>, conc: u32) -> Result<(), Failure> {
    let folder = job.dir.eval(conc);
    Folder::at(&folder)
        .set_damaged_aside()
        .blame(Blame::Cluster)?;
    write_meta(&job.setup, conc, &folder)
}

fn write_meta(setup: &Setup, conc: u32, folder: &Path) -> Result<(), Failure> {
    let meta = Meta::try_from(setup.eval_meta(conc)).blame(Blame::Recipe)?;
    meta.write(folder).blame(Blame::Cluster)
}

/// Moves the result files that a script or a command has left into the eval's folder. None stays
/// behind, where another job or a search for results would find it.
pub(super) fn keep(job: &Serving<'_>, conc: u32, results: &[PathBuf]) -> Result<(), Failure> {
    ready_folder(job, conc)?;
    for path in results {
        let kept = job
            .dir
            .eval(conc)
            .join(path.file_name().unwrap_or_default());
        let bytes = fs::read(path).map_err(StoreError::io(path))?;
        write_whole(kept, bytes).blame(Blame::Cluster)?;
        fs::remove_file(path).map_err(StoreError::io(path))?;
    }
    Ok(())
}

/// Fails unless every planned eval passes the gate. A `meta_env.json` that is lost or damaged is
/// written again first, since it only repeats what the job says.
pub(crate) fn judge(spec: &JobSpec, dir: &JobDir) -> Result<(), Failure> {
    let Some(wanted) = &spec.eval else {
        return Ok(());
    };
    let (task, setup) = (wanted.task_name(), spec.setup());
    let gate = Gate::new(Thresholds::builtin().with_threshold(task, wanted.threshold));
    let mut problems = Vec::new();
    for &conc in &wanted.concurrencies {
        let folder = dir.eval(conc);
        if !Folder::at(&folder).is_finished() {
            problems.push(format!("the eval at concurrency {conc} left no score"));
            continue;
        }
        let meta = Meta::read(&folder.join(Meta::FILE));
        if !meta.is_ok_and(|meta| meta.conc == conc && meta.hw == setup.hardware) {
            write_meta(&setup, conc, &folder)?;
        }
        let judgement = gate.judge(&[folder]).blame(Blame::Result)?;
        let is_planned = |check: &eval::Check| check.score.task == task;
        if judgement.problems.is_empty() && !judgement.checks.iter().any(is_planned) {
            problems.push(format!(
                "the eval at concurrency {conc} left no score of {task}"
            ));
        }
        problems.extend(judgement.checks.iter().filter_map(|check| {
            let (task, filter) = (&check.score.task, &check.score.filter);
            Some(format!("{task} ({filter}) {}", check.shortfall()?))
        }));
        problems.extend(judgement.problems);
    }
    if problems.is_empty() {
        Ok(())
    } else {
        Err(Failure::new(Blame::Result, problems.join("\n")))
    }
}
