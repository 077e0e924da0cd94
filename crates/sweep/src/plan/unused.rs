//! The flags of a request that change none of its jobs.

use crate::job::{JobSpec, Work};
use crate::{Request, sharing};

/// A sentence for each such flag.
pub(super) fn flags(request: &Request, jobs: &[JobSpec]) -> Vec<String> {
    let mut notes = Vec::new();
    let mut note = |flag: &str, is_given: bool, reason: &str| {
        notes.extend(is_given.then(|| format!("--{flag} has no effect: {reason}")));
    };
    if jobs.iter().all(|job| job.eval.is_none()) {
        let reason = "the run has no eval";
        note("eval-data", request.eval_data.is_some(), reason);
        note("eval-limit", request.eval_limit.is_some(), reason);
    }
    if request.recipe.is_some() {
        let reason = "a recipe that is run alone names no other";
        note("recipes", !request.recipes.is_empty(), reason);
    }
    if request.fresh_start {
        let reason = "no two jobs would share a start, and one job's concurrencies always do";
        note("fresh-start", !could_share(jobs), reason);
    }
    let mut measuring = jobs.iter().filter(|job| !job.points.is_empty()).peekable();
    if measuring.peek().is_none() {
        note("repeat", request.repeat.is_some(), "evals are not repeated");
    }
    if !measuring.any(|job| matches!(job.work, Work::Replay(_))) {
        let reason = "infersweep replays traces for no job of the run";
        note("traces", request.traces.is_some(), reason);
        note("agentx-fast", request.agentx_fast, reason);
    }
    notes
}

fn could_share(jobs: &[JobSpec]) -> bool {
    let mut jobs = jobs.to_vec();
    for job in &mut jobs {
        job.fresh_start = false;
    }
    sharing::starts(&jobs) < jobs.len()
}
