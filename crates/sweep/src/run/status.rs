//! Looking at a run, and cancelling it, from another process.

use std::fmt;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::thread;
use std::time::Duration;

use infersweep_source::write_whole;
use serde::Serialize;

use super::directory::Contents;
use super::driving::cancel_marker;
use super::{Driving, Run, RunError, State};
use crate::executor::Observed;
use crate::job::{Heartbeat, Outcome};
use crate::store::Lock;
use crate::{Activity, StoreError, backend};

/// Where a run stands.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RunStatus {
    /// Whether a process is driving it.
    pub driven: bool,
    /// Its jobs.
    pub jobs: Vec<JobStatus>,
}

/// Where a job stands.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct JobStatus {
    /// Its folder under `jobs/`.
    pub name: String,
    /// Its state.
    #[serde(flatten)]
    pub state: State,
    /// How many attempts have been begun.
    pub attempts: u32,
    /// Its finished points and evals.
    pub finished: usize,
    /// Its planned points and evals.
    pub planned: usize,
    /// What it is doing, while it runs.
    pub activity: Option<Activity>,
    /// The scheduler's reason, while it is queued.
    pub queued_for: Option<String>,
}

/// Reads where the run in `folder` stands, asking its scheduler if it has one. Changes nothing.
pub fn status(folder: &Path, driving: &Driving) -> Result<RunStatus, RunError> {
    // In this order: a driver that ends in between has written its last states.
    let driven = Lock::is_held(folder);
    let run = Contents::read(folder)?;
    run.require_whole()?;
    // Only its own driver can see a local job.
    let jobs = if driven && run.is_local() {
        recorded(&run)
    } else {
        look(&run, driving)?
    };
    Ok(RunStatus { driven, jobs })
}

fn recorded(run: &Contents) -> Vec<JobStatus> {
    let jobs = run.jobs.iter().map(|job| {
        let (finished, planned) = job.spec.tally(&job.dir);
        let beat = Heartbeat::read(&job.dir, job.state.attempts);
        JobStatus {
            name: job.spec.name.clone(),
            state: match &job.state.state {
                // A result was deleted or damaged since.
                State::Finished if finished < planned => State::Pending,
                state => state.clone(),
            },
            attempts: job.state.attempts,
            finished,
            planned,
            activity: beat
                .filter(|_| job.state.state.is_in_flight())
                .map(|beat| beat.activity),
            queued_for: None,
        }
    });
    jobs.collect()
}

/// The recorded states, corrected by what the executor says of the attempts in flight.
pub(super) fn look(run: &Contents, driving: &Driving) -> Result<Vec<JobStatus>, RunError> {
    let mut jobs = recorded(run);
    let mut executor = backend::executor(&run.manifest.cluster, driving);
    let (mut asked, mut attempts, mut seen) = (Vec::new(), Vec::new(), Vec::new());
    for (index, job) in jobs.iter_mut().enumerate() {
        let ticket = match &job.state {
            State::Submitted { ticket } => Some(ticket.clone()),
            State::Submitting => executor.adopt(&run.attempt(index))?,
            _ => continue,
        };
        if let Some(ticket) = ticket {
            job.state = State::Submitted {
                ticket: ticket.clone(),
            };
            asked.push(index);
            attempts.push((run.attempt(index), ticket));
        } else {
            seen.push((index, Observed::Ended(None)));
        }
    }
    if !attempts.is_empty() {
        seen.extend(asked.into_iter().zip(executor.poll(&attempts)?));
    }
    for (index, observed) in seen {
        let job = &mut jobs[index];
        match observed {
            Observed::Running => {}
            Observed::Queued(reason) => job.queued_for = Some(reason),
            Observed::NeverStarts(why) => job.queued_for = Some(why.message),
            Observed::Ended(failure) => {
                let outcome = Outcome::read(&run.jobs[index].dir, job.attempts)?;
                (job.state, job.activity) = (State::ended(outcome.as_ref(), failure), None);
            }
        }
    }
    Ok(jobs)
}

/// Ends every job of the run in `folder`, through its driver if it has one, and waits for that.
/// Finished points are kept, and the run can be resumed.
pub fn cancel(folder: &Path, driving: &Driving) -> Result<RunStatus, RunError> {
    let mut run = loop {
        match Run::open(folder) {
            Err(RunError::Busy(_)) => {
                write_whole(cancel_marker(folder), "").map_err(StoreError::from)?;
                thread::sleep(Duration::from_millis(50));
            }
            other => break other?,
        }
    };
    run.drive(driving, &AtomicBool::new(true), &mut |_| {})?;
    Ok(RunStatus {
        driven: false,
        jobs: recorded(&run.contents),
    })
}

impl RunStatus {
    /// Whether any job has failed or was cut off.
    pub fn has_failures(&self) -> bool {
        self.jobs.iter().any(|job| job.state.failure().is_some())
    }

    /// Whether every job has finished.
    pub fn is_finished(&self) -> bool {
        self.jobs.iter().all(|job| job.state == State::Finished)
    }
}

/// A table with a line for each job.
impl fmt::Display for RunStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = self
            .jobs
            .iter()
            .map(|job| job.name.len())
            .max()
            .unwrap_or_default();
        writeln!(f, "{:width$}  results  state", "job")?;
        for job in &self.jobs {
            let state = match (&job.state, &job.queued_for, job.activity) {
                (State::Submitted { ticket }, Some(why), _) => {
                    format!("queued as {ticket} ({why})")
                }
                (State::Submitted { .. }, _, Some(activity)) => format!("running: {activity}"),
                (State::Submitted { .. } | State::Submitting, ..) => "starting".to_owned(),
                (State::Pending, ..) => "pending".to_owned(),
                (State::Finished, ..) => "finished".to_owned(),
                (State::Failed(failure), ..) => failure.headline(),
            };
            let results = format!("{}/{}", job.finished, job.planned);
            writeln!(f, "{:width$}  {results:>7}  {state}", job.name)?;
        }
        Ok(())
    }
}
