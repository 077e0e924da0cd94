//! What can be found out before anything is started.

use std::collections::BTreeSet;
use std::path::Path;

use infersweep_launch::deployment::{Symbol, Unbound};
use infersweep_loadgen::trace::Traces;

use super::needs::Needs;
use super::{Plan, PlanError};
use crate::executor::Problems;
use crate::job::{EvalData, JobSpec, Work};
use crate::{Driving, backend};

impl Plan {
    /// Checks the environment, the cluster, and the questions, traces and tokenizers, which
    /// it downloads if need be.
    pub fn preflight(&self, driving: &Driving) -> Result<(), PlanError> {
        let jobs: Vec<_> = self.to_start().collect();
        if jobs.is_empty() {
            return Ok(());
        }
        let mut problems = backend::executor(&self.cluster, driving).preflight(&jobs)?;
        let (mut needs, mut unmet) = (Needs::default(), Problems::default());
        for job in &jobs {
            unmet.add(job, needs.unmet(job, driving.check_paths));
        }
        problems.extend(unmet.sentences());
        problems.extend(unset_variables(&jobs));
        if problems.is_empty() {
            problems.extend(unusable_access(&jobs));
        }
        // A download is not worth waiting for when the run can't start anyway.
        if problems.is_empty() {
            problems.extend(unusable_questions(&jobs));
            problems.extend(unusable_traces(&jobs));
            problems.extend(unusable_loads(&jobs, driving.check_paths));
        }
        if problems.is_empty() {
            Ok(())
        } else {
            Err(PlanError::Preflight(problems))
        }
    }
}

fn unset_variables(jobs: &[&JobSpec]) -> impl Iterator<Item = String> {
    let symbols: BTreeSet<_> = jobs
        .iter()
        .flat_map(|job| job.deployment.symbols())
        .collect();
    let unset = |symbol: &&Symbol| matches!(symbol, Symbol::Variable(name) if std::env::var_os(name).is_none());
    symbols
        .into_iter()
        .filter(unset)
        .map(|symbol| Unbound(symbol.clone()).to_string())
}

/// A bad address of an endpoint, or a header that can't be sent.
fn unusable_access(jobs: &[&JobSpec]) -> BTreeSet<String> {
    // A server that is still to be started has no address yet, and none is asked here.
    let server = |job: &&JobSpec| job.access("http://localhost").server();
    let failures = jobs.iter().map(server).filter_map(Result::err);
    failures.map(|failure| failure.message).collect()
}

/// All evals of a run share their task and data, so one stands for all.
fn unusable_questions(jobs: &[&JobSpec]) -> Option<String> {
    let mut asked = jobs.iter().filter_map(|job| job.questions_to_ask());
    let eval = asked.find(|e| e.data != EvalData::MadeUp)?;
    let problem = match eval.locate(Path::new("")) {
        Ok(data) => infersweep_eval::Plan::new(eval.task.clone(), data, "")
            .questions()
            .err()?
            .to_string(),
        Err(failure) => failure.message,
    };
    Some(format!("{problem} (--no-evals runs without the eval)"))
}

fn unusable_traces(jobs: &[&JobSpec]) -> Vec<String> {
    let mut sources = Vec::new();
    for job in jobs.iter().filter(|job| !job.points.is_empty()) {
        if let Some(source) = job.traces()
            && !sources.contains(&source)
        {
            sources.push(source);
        }
    }
    let errors = sources
        .into_iter()
        .filter_map(|source| Traces::load(source).err());
    errors
        .map(|error| format!("{error} (--traces names other traces)"))
        .collect()
}

/// The tokenizer, the chat template and the prompt file, once for each load that
/// differs in them. Without `check_paths` the files may be on the compute nodes alone.
fn unusable_loads(jobs: &[&JobSpec], check_paths: bool) -> BTreeSet<String> {
    let (mut checked, mut problems) = (Vec::new(), BTreeSet::new());
    for job in jobs.iter().filter(|job| !job.points.is_empty()) {
        let Work::FixedLength(load) = &job.work else {
            continue;
        };
        match job.load_planner(load) {
            Ok(planner) if check_paths && !checked.contains(&planner.shared) => {
                checked.push(planner.shared.clone());
                problems.extend(
                    planner
                        .check_without_server()
                        .err()
                        .map(|error| error.to_string()),
                );
            }
            Err(failure) if check_paths => problems.extend([failure.message]),
            _ => {}
        }
    }
    problems
}
