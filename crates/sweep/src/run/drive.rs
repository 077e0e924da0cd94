//! Setting a driver to work on a run, and what comes of it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use infersweep_results::Report;

use super::admit::schedule;
use super::driver::Driver;
use super::steering::Listener;
use super::stopping::{RunProcesses, cancel_marker};
use super::{Event, Run, RunError, Steering};
use crate::{Blame, Driving, Failure, backend};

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

impl Run {
    /// Runs every job that is not finished, and collects the results. Jobs that an earlier driver
    /// left in the queue are adopted. Raising `stop` cancels all jobs, and keeps finished points.
    pub fn drive(
        &mut self,
        driving: &Driving,
        stop: &AtomicBool,
        on_event: &mut dyn FnMut(Event<'_>),
    ) -> Result<Summary, RunError> {
        self.steer(driving, stop, &mut Listener(on_event))
    }

    /// The same, with more jobs for as long as `steering` adds any.
    pub fn steer(
        &mut self,
        driving: &Driving,
        stop: &AtomicBool,
        steering: &mut dyn Steering,
    ) -> Result<Summary, RunError> {
        if !driving.canary && self.contents.is_local() && self.was_planned_from_request() {
            steering.on_event(Event::Warning(
                "--no-canary has no effect: only a cluster's jobs wait for one",
            ));
        }
        let run = &mut self.contents;
        let processes = RunProcesses::new(&run.path, Some(&run.manifest));
        let marker = cancel_marker(&run.path);
        let asked_to_stop = || stop.load(Ordering::Relaxed) || marker.exists();
        let worked = cancelling_when(&asked_to_stop, &processes, || {
            run.require_whole()?;
            // Engines of an earlier driver would hold the GPUs.
            if run.is_local() && processes.stop(&[])? > 0 {
                steering.on_event(Event::Warning(
                    "stopped processes that an earlier driver left behind",
                ));
            }
            let schedule = schedule(run, driving, asked_to_stop())?;
            let executor = backend::executor(&run.manifest.cluster, driving);
            run.collect()?;
            Driver::new(run, executor, schedule, steering, &asked_to_stop).work()
        });
        // Whatever became of the driver, and whatever it knew of.
        if asked_to_stop() {
            processes.stop(&[]).map_err(RunError::NotStopped)?;
        }
        worked?;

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

/// Does `work`, and cancels the queued jobs the moment that a stop is asked for. The work itself may
/// be waiting for a call to Slurm or for a write just then.
fn cancelling_when<T>(
    asked_to_stop: &(dyn Fn() -> bool + Sync),
    processes: &RunProcesses,
    work: impl FnOnce() -> T,
) -> T {
    thread::scope(|scope| {
        let (_while_working, done) = mpsc::channel::<()>();
        scope.spawn(move || {
            while done.recv_timeout(Duration::from_millis(50)) == Err(RecvTimeoutError::Timeout) {
                if asked_to_stop() {
                    return processes.cancel_queued();
                }
            }
        });
        work()
    })
}
