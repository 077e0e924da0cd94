//! Where jobs run: what the driver of a run needs from this machine or from a scheduler.

use std::time::Duration;

use indexmap::{IndexMap, IndexSet};

use crate::failure::Failure;
use crate::job::{JobDir, JobSpec, Ticket, TypedSecrets};

/// One try at a job.
#[derive(Clone, Debug)]
pub(crate) struct Attempt<'a> {
    pub spec: &'a JobSpec,
    pub dir: &'a JobDir,
    /// Counted from 1.
    pub number: u32,
    /// Letters, digits and dashes that no other attempt of any run shares. It is on disk before the
    /// attempt is submitted, so that [`Executor::adopt`] can look for it.
    pub tag: String,
    pub secrets: &'a TypedSecrets,
}

/// What an executor knows of a submitted attempt.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Observed {
    /// It waits, for this reason.
    Queued(String),
    /// It would wait for ever. The driver cancels it.
    NeverStarts(Failure),
    /// Its processes may still exist.
    Running,
    /// It is over, or unknown to the executor.
    ///
    /// If the job recorded that it finished, that stands. Otherwise this failure wins over the job's
    /// own, unless it blames [`Blame::Unknown`](crate::Blame::Unknown): use that for a plain
    /// non-zero exit, with the end of the batch log, for the case that the job recorded nothing.
    Ended(Option<Failure>),
}

/// An executor could not do what was asked. The text says why, and what to do.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ExecutorError {
    /// It said no, and would again.
    #[error("{0}")]
    Refused(String),
    /// It did not answer, so what was asked may or may not have happened.
    #[error("{0}")]
    Unreachable(String),
    /// It takes no more jobs until one of those in its queue has ended.
    #[error("{0}")]
    QueueFull(String),
}

pub(crate) trait Executor {
    /// Everything that would keep these jobs from starting, one problem in each text.
    fn preflight(&mut self, jobs: &[&JobSpec]) -> Result<Vec<String>, ExecutorError>;

    /// Starts or queues an attempt. Its log folder exists and is empty.
    fn submit(&mut self, attempt: &Attempt<'_>) -> Result<Ticket, ExecutorError>;

    /// Whether the attempt's number is taken, as it may be after `state.json` was lost.
    fn was_submitted(&self, _: &Attempt<'_>) -> bool {
        false
    }

    /// Looks for an attempt whose submission was cut off before its ticket was saved. `None` means
    /// that it is certainly not queued or running.
    fn adopt(&mut self, attempt: &Attempt<'_>) -> Result<Option<Ticket>, ExecutorError>;

    /// One answer for each attempt, in order.
    fn poll(&mut self, attempts: &[(Attempt<'_>, Ticket)]) -> Result<Vec<Observed>, ExecutorError>;

    /// Asks attempts to end. The driver polls until they have.
    fn cancel(&mut self, tickets: &[Ticket]) -> Result<(), ExecutorError>;

    /// How long the driver waits between two polls.
    fn poll_interval(&self) -> Duration;
}

/// What would keep jobs from starting: each problem once, with the jobs that have it.
#[derive(Default)]
pub(crate) struct Problems<'a>(IndexMap<String, IndexSet<&'a str>>);

impl<'a> Problems<'a> {
    pub fn add(&mut self, job: &'a JobSpec, problems: impl IntoIterator<Item = String>) {
        for problem in problems {
            self.0.entry(problem).or_default().insert(&job.name);
        }
    }

    pub fn sentences(self) -> Vec<String> {
        let sentence = |(problem, jobs): (String, IndexSet<&str>)| match jobs.len() {
            1 => format!("{}: {problem}", jobs[0]),
            all => format!("{} and {} more: {problem}", jobs[0], all - 1),
        };
        self.0.into_iter().map(sentence).collect()
    }
}
