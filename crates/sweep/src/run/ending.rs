//! What the end of a start means for each of the jobs that it served.

use std::time::Duration;

use super::contents::Contents;
use crate::job::Outcome;
use crate::{Blame, Failure, State, StoreError};

/// How one job's attempt ended.
pub(super) struct Ending {
    pub job: usize,
    /// [`State::Pending`] if it never had a fair turn, or has been given more points since.
    pub state: State,
    pub warnings: Vec<String>,
    pub elapsed: Duration,
}

impl Ending {
    fn new(run: &Contents, job: usize, state: State, outcome: Option<Outcome>) -> Self {
        let stored = &run.jobs[job];
        // `resume` may have added a concurrency while the job ran.
        let was_asked = |conc: &u32| outcome.as_ref().is_none_or(|it| it.was_asked_for(*conc));
        let has_more = !stored.spec.concurrencies().iter().all(was_asked);
        Self {
            job,
            state: if state == State::Finished && has_more {
                State::Pending
            } else {
                state
            },
            warnings: outcome.map(|outcome| outcome.warnings).unwrap_or_default(),
            elapsed: run.elapsed(job),
        }
    }
}

/// The guests of a running start that have ended for good. One that was interrupted waits for the
/// end of the start, since only the executor knows what did that.
pub(super) fn of_guests(run: &Contents, host: usize) -> Result<Vec<Ending>, StoreError> {
    let mut endings = Vec::new();
    for job in run.served_by(host).into_iter().skip(1) {
        if let Some(outcome) = run.jobs[job].outcome()?.filter(|it| !was_interrupted(it)) {
            let state = State::ended(Some(&outcome), None);
            endings.push(Ending::new(run, job, state, Some(outcome)));
        }
    }
    Ok(endings)
}

/// `seen` is what the executor says of the end. It concerns the job that was being served then.
pub(super) fn of_start(
    run: &Contents,
    host: usize,
    seen: Option<Failure>,
) -> Result<Vec<Ending>, StoreError> {
    let beat = run.jobs[host].heartbeat();
    let last = run.served_at(host, beat.as_ref());
    let blame = seen.as_ref().map(|seen| seen.blame);
    let mut endings = Vec::new();
    for job in run.served_by(host) {
        let outcome = run.jobs[job].outcome()?;
        let was_cut = outcome.as_ref().is_none_or(was_interrupted);
        let was_served = job == host || outcome.is_some() || run.jobs[job].spec.name == last;
        let state = match blame {
            // A person who ends a start wants none of its jobs.
            Some(Blame::Cancelled) if was_cut => State::ended(outcome.as_ref(), seen.clone()),
            _ if !was_served => State::Pending,
            // The jobs before it used up the time limit, which would suffice for it alone.
            Some(Blame::Recipe) if was_cut && job != host => State::Pending,
            _ if was_cut || run.jobs[job].spec.name == last => {
                State::ended(outcome.as_ref(), seen.clone())
            }
            _ => State::ended(outcome.as_ref(), None),
        };
        endings.push(Ending::new(run, job, state, outcome));
    }
    Ok(endings)
}

fn was_interrupted(outcome: &Outcome) -> bool {
    outcome
        .failure
        .as_ref()
        .is_some_and(Failure::is_interruption)
}
