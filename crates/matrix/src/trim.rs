//! `--trim-conc`: one point for each curve, to prove that it runs.

use infersweep_config_model::Dialect;

use crate::group;
use crate::job::Job;

/// Trims the throughput jobs of a changelog's plan to their lowest concurrencies.
///
/// In the legacy dialect every multi-node job stays, with its own lowest concurrency.
pub fn trim_plan(mut jobs: Vec<Job>) -> Vec<Job> {
    trim(&mut jobs, |job| {
        job.dialect != Dialect::Legacy || !job.topology.is_multinode()
    });
    jobs
}

pub(crate) fn lowest_per_curve(jobs: &mut Vec<Job>) {
    trim(jobs, |_| true);
}

fn trim(jobs: &mut Vec<Job>, joins: fn(&Job) -> bool) {
    for job in jobs.iter_mut() {
        let lowest = job.lowest();
        job.concurrencies = vec![lowest];
        job.eval.conc = job.eval.conc.and(Some(lowest));
    }
    let curves = group::by(jobs, |job| {
        joins(job).then(|| (job.curve(), job.is_eval_only().then(|| job.vendor_suite())))
    });
    let mut keep = vec![true; jobs.len()];
    for curve in curves {
        let Some(&kept) = curve.iter().min_by_key(|&&index| jobs[index].lowest()) else {
            continue;
        };
        for &index in &curve {
            keep[index] = index == kept;
        }
        // The point that stays inherits the curve's eval.
        let mut members = curve.iter().map(|&index| &jobs[index]);
        let batched = members.clone().any(|job| job.eval.all_concs == Some(true));
        if let Some(first) = members.find(|job| job.runs_eval()) {
            let named = if jobs[kept].eval.suite.is_some() {
                &jobs[kept]
            } else {
                first
            };
            let suite = named.vendor_suite.clone();
            let job = &mut jobs[kept];
            job.mark_for_eval(suite);
            job.eval.all_concs = batched.then_some(true).or(job.eval.all_concs);
        }
    }
    let mut keep = keep.into_iter();
    jobs.retain(|_| keep.next() == Some(true));
}
