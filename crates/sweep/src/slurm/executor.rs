//! Submits, finds, polls and cancels a run's Slurm jobs.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use infersweep_launch::supervise::Tail;
use infersweep_slurm::{JobId, JobState, Slurm};

use super::error::{patiently, refused, slurm_error};
use super::{observe, preflight, script};
use crate::Driving;
use crate::executor::{Attempt, Executor, ExecutorError, Observed};
use crate::job::{JobSpec, Ticket};

/// Twice the default of Slurm's `sched_interval`.
const SCHEDULER_PASS: Duration = Duration::from_secs(120);

pub(crate) struct SlurmExecutor {
    slurm: Slurm,
    driving: Driving,
    last_request: Instant,
}

impl SlurmExecutor {
    /// Each job brings its own cluster settings.
    pub fn new(driving: &Driving) -> Self {
        Self {
            slurm: Slurm::new(),
            driving: driving.clone(),
            last_request: Instant::now(),
        }
    }
}

impl Executor for SlurmExecutor {
    fn preflight(&mut self, jobs: &[&JobSpec]) -> Result<Vec<String>, ExecutorError> {
        preflight::problems(&self.slurm, &self.driving, jobs)
    }

    fn submit(&mut self, attempt: &Attempt<'_>) -> Result<Ticket, ExecutorError> {
        let script = script::batch_script(attempt, &self.driving.program)?;
        let secrets = attempt.secrets.iter();
        let slurm = secrets.fold(self.slurm.clone(), |slurm, (name, value)| {
            slurm.variable(name, value)
        });
        let id = slurm.submit_once(&script, &attempt.dir.batch_script(), &receipt(attempt));
        match &id {
            Ok(_) => self.last_request = Instant::now(),
            // Nothing arrived, so the same attempt can be made again.
            Err(error) if error.is_queue_full() => drop(fs::remove_file(receipt(attempt))),
            Err(_) => {}
        }
        id.map(ticket).map_err(slurm_error)
    }

    fn was_submitted(&self, attempt: &Attempt<'_>) -> bool {
        receipt(attempt).exists()
    }

    fn adopt(&mut self, attempt: &Attempt<'_>) -> Result<Option<Ticket>, ExecutorError> {
        let id = self
            .slurm
            .submitted(&script::job_name(attempt), &receipt(attempt));
        Ok(id.map_err(slurm_error)?.map(ticket))
    }

    fn poll(&mut self, attempts: &[(Attempt<'_>, Ticket)]) -> Result<Vec<Observed>, ExecutorError> {
        let ids = attempts
            .iter()
            .map(|(_, ticket)| job_id(ticket))
            .collect::<Result<Vec<_>, _>>()?;
        // Whatever the client says, a question about jobs is no reason to leave them unwatched.
        let jobs = patiently(|| self.slurm.jobs(&ids))
            .map_err(|error| ExecutorError::Unreachable(error.to_string()))?;
        let fresh = self.last_request.elapsed() < SCHEDULER_PASS;
        let observed = attempts.iter().zip(ids).map(|((attempt, _), id)| {
            let log = || Tail::of(&attempt.dir.batch_log());
            // Ids come round again, so an old run's id may by now be someone else's job.
            let name = script::job_name(attempt);
            match jobs.iter().find(|job| job.id == id && job.name == name) {
                // This stands in for the real reason, which may be one that passes, until the
                // scheduler has looked at the job.
                Some(job)
                    if fresh
                        && job.state == JobState::Pending
                        && job.reason.as_str() == "PartitionConfig" =>
                {
                    Observed::Queued(job.reason.to_string())
                }
                // Slurm cancels a job that it can neither launch nor requeue, and opens no log for it.
                Some(job)
                    if job.state == JobState::Cancelled
                        && !job.nodes.is_empty()
                        && !attempt.dir.batch_log().exists() =>
                {
                    observe::never_launched(id, &job.nodes)
                }
                Some(job) => observe::known(id, &job.state, &job.reason, log),
                None => observe::forgotten(id, log()),
            }
        });
        Ok(observed.collect())
    }

    fn cancel(&mut self, tickets: &[Ticket]) -> Result<(), ExecutorError> {
        self.last_request = Instant::now();
        let ids = tickets.iter().map(job_id).collect::<Result<Vec<_>, _>>()?;
        self.slurm.cancel(&ids).map_err(slurm_error)
    }

    /// Quick while an answer is likely, and easy on the controller over hours.
    fn poll_interval(&self) -> Duration {
        (self.last_request.elapsed() / 60)
            .clamp(Duration::from_millis(500), Duration::from_secs(15))
    }
}

/// Where `sbatch` itself writes the job's id.
fn receipt(attempt: &Attempt<'_>) -> PathBuf {
    attempt
        .dir
        .path()
        .join(format!("sbatch-{}.id", attempt.tag))
}

fn ticket(id: JobId) -> Ticket {
    Ticket(id.to_string())
}

fn job_id(ticket: &Ticket) -> Result<JobId, ExecutorError> {
    ticket.0.parse().map_err(|_| {
        refused(format!(
            "`{ticket}` in the run directory is no Slurm job id"
        ))
    })
}
