//! From the stored state of a run's jobs to its schedule.

use super::contents::Contents;
use super::schedule::{CanaryRank, Entry, Rules, Schedule, Turn};
use crate::sharing::StartKey;
use crate::{Driving, State, StoreError};

/// Jobs in a scheduler's queue at once, unless the cluster file says otherwise.
const IN_FLIGHT: usize = 16;

pub(super) fn schedule(
    run: &mut Contents,
    driving: &Driving,
    stopping: bool,
) -> Result<Schedule, StoreError> {
    let (cluster, local) = (&run.manifest.cluster, run.is_local());
    let most = cluster.max_jobs.map(|most| most.get() as usize);
    let is_simulated = run.jobs.iter().all(|job| job.spec.is_simulated());
    let rules = Rules {
        // Two jobs on one machine would disturb each other's timings.
        in_flight: match local {
            true => most.filter(|_| is_simulated).unwrap_or(1),
            false => most.unwrap_or(IN_FLIGHT),
        },
        canary: driving.canary && !local,
        fail_fast: driving.fail_fast,
    };
    let entries = (0..run.jobs.len()).map(|job| admit(run, job, stopping));
    Ok(Schedule::new(rules, entries.collect::<Result<_, _>>()?))
}

/// Gives a job that lacks a result another turn, unless the run is only being cancelled.
pub(super) fn admit(run: &mut Contents, index: usize, stopping: bool) -> Result<Entry, StoreError> {
    let has_host = run.host_of(index).is_some();
    let job = &mut run.jobs[index];
    let missing = job.spec.missing(&job.dir).len();
    let turn = match &job.state.state {
        State::Submitting if has_host => Turn::Guest,
        State::Submitting | State::Submitted { .. } if job.state.host.is_none() => Turn::InFlight,
        State::Finished | State::Failed(_) if stopping => Turn::Over,
        // To a search, a set-up that fails is a finding.
        State::Failed(why) if job.spec.candidate.is_some() && why.is_of_the_job() => Turn::Over,
        // Nothing is left to measure, but a threshold may have changed.
        _ if missing == 0 => {
            let verdict = crate::job::judge(&job.spec, &job.dir);
            job.set(verdict.map_or_else(State::Failed, |()| State::Finished))?;
            Turn::Over
        }
        State::Pending => Turn::Waiting,
        _ => {
            job.set(State::Pending)?;
            Turn::Waiting
        }
    };
    Ok(Entry {
        config: job.spec.job.config.clone(),
        rank: CanaryRank {
            is_eval: job.spec.points.is_empty(),
            nodes: job.spec.nodes(),
        },
        priority: job.spec.priority,
        start: StartKey::of(&job.spec),
        turn,
        has_result: missing < job.spec.concurrencies().len(),
        retries_left: run.manifest.cluster.retries,
    })
}
