//! Setting a driver to work on a run, and what comes of it.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use infersweep_results::Report;

use super::directory::Contents;
use super::driver::Driver;
use super::schedule::{Entry, Rules, Schedule, Turn};
use super::{Event, Run, RunError, State};
use crate::{Blame, Failure, backend};

/// Jobs in a scheduler's queue at once, unless the cluster file says otherwise.
const IN_FLIGHT: usize = 16;

/// How to drive a run. None of it bears on a result.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Driving {
    /// The `infersweep` program.
    pub program: PathBuf,
    /// Stop all jobs when one fails.
    pub fail_fast: bool,
    /// Under a scheduler, let each config's smallest job yield a result before its others start.
    pub canary: bool,
    /// Check that the cluster's paths exist where the run is submitted.
    pub check_paths: bool,
}

impl Driving {
    /// With a canary and every check.
    pub fn new(program: impl Into<PathBuf>) -> Self {
        Self {
            program: program.into(),
            fail_fast: false,
            canary: true,
            check_paths: true,
        }
    }
}

/// How a run ended.
#[derive(Debug)]
#[non_exhaustive]
pub struct Summary {
    /// Its points and evals, and what is missing.
    pub report: Report,
    /// The jobs that did not finish.
    pub failures: Vec<(String, Failure)>,
}

impl Summary {
    /// The failures of jobs that were not merely stopped or skipped.
    pub fn own_failures(&self) -> impl Iterator<Item = &(String, Failure)> {
        self.failures
            .iter()
            .filter(|(_, failure)| failure.blame != Blame::Cancelled)
    }

    /// Whether every planned point is there and every score is high enough.
    pub fn passed(&self) -> bool {
        self.failures.is_empty() && self.report.passed()
    }
}

/// The file by which `cancel` asks the driver of `run` to stop.
pub(super) fn cancel_marker(run: &Path) -> PathBuf {
    run.join(".cancel")
}

impl Run {
    /// Runs every job that is not finished, and collects the results. Jobs that an earlier driver
    /// left in the queue are adopted. Raising `stop` cancels all jobs, and keeps finished points.
    pub fn drive(
        &mut self,
        driving: &Driving,
        stop: &AtomicBool,
        on_event: &mut dyn FnMut(Event<'_>),
    ) -> Result<Summary, RunError> {
        let run = &mut self.contents;
        run.require_whole()?;
        let _ = fs::remove_file(cancel_marker(&run.path));
        let schedule = schedule(run, driving, stop.load(Ordering::Relaxed))?;
        let executor = backend::executor(&run.manifest.cluster, driving);
        run.collect()?;
        Driver::new(run, executor, schedule, on_event).work(stop)?;

        let failures = run
            .jobs
            .iter()
            .filter_map(|job| Some((job.spec.name.clone(), job.state.state.failure()?.clone())));
        Ok(Summary {
            failures: failures.collect(),
            report: run.collect()?,
        })
    }
}

/// Gives each job that lacks a result another turn, unless the run is only being cancelled.
fn schedule(run: &mut Contents, driving: &Driving, stopping: bool) -> Result<Schedule, RunError> {
    let (cluster, local) = (&run.manifest.cluster, run.is_local());
    let rules = Rules {
        // Two jobs on one machine would disturb each other's timings.
        in_flight: cluster
            .max_jobs
            .map_or(if local { 1 } else { IN_FLIGHT }, |n| n.get() as usize),
        retries: cluster.retries,
        canary: driving.canary && !local,
        fail_fast: driving.fail_fast,
    };
    let mut entries = Vec::new();
    for job in &mut run.jobs {
        let (finished, all) = job.spec.tally(&job.dir);
        let turn = match &job.state.state {
            State::Pending => Turn::Waiting,
            State::Submitting | State::Submitted { .. } => Turn::InFlight,
            _ if stopping => Turn::Over,
            // Nothing is left to measure, but a threshold may have changed.
            _ if finished == all => {
                let verdict = crate::job::judge(&job.spec, &job.dir);
                job.set(verdict.map_or_else(State::Failed, |()| State::Finished))?;
                Turn::Over
            }
            State::Finished | State::Failed(_) => {
                job.set(State::Pending)?;
                Turn::Waiting
            }
        };
        let (config, cost) = (
            job.spec.job.config.clone(),
            (job.spec.points.is_empty(), job.spec.nodes()),
        );
        entries.push(Entry {
            config,
            cost,
            turn,
            proven: finished > 0,
        });
    }
    Ok(Schedule::new(rules, entries))
}
