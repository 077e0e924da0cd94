//! Which jobs run an eval.

use std::collections::HashSet;

use infersweep_config_model::{Dialect, Lengths, Project, Suite};

use crate::job::{EvalMarks, Job, Workload};
use crate::{group, trim};

/// Below this concurrency, a point is not picked for an eval.
const MIN_CONCURRENCY: u32 = 16;

/// What to do about evals.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum EvalMode {
    /// Every job, with the representative ones marked for an eval.
    #[default]
    Default,
    /// Every job, and no evals (`--no-evals`).
    None,
    /// Only the representative jobs, as eval-only jobs (`--evals-only`).
    Only,
    /// Every job that can run an eval, as an eval-only job (`--all-evals`).
    All,
    /// Each curve's lowest point, then each curve's eval as an eval-only job (`--smoke`).
    Smoke,
}

/// The legacy dialect runs agentic evals only when asked, picks fewer of them, and keeps evals that
/// InferenceX's dashboard would record as one.
fn is_legacy(project: &Project) -> bool {
    project.dialect() == Dialect::Legacy
}

pub(crate) fn select(
    mut jobs: Vec<Job>,
    project: &Project,
    mode: EvalMode,
    trim: bool,
) -> Vec<Job> {
    let evals_only = matches!(mode, EvalMode::Only | EvalMode::All);
    match mode {
        EvalMode::None => {}
        EvalMode::All => jobs = mark_all(jobs, project),
        _ => mark_representatives(&mut jobs, project, evals_only),
    }
    if mode == EvalMode::Smoke {
        return smoke(jobs);
    }
    if trim {
        trim::lowest_per_curve(&mut jobs);
    }
    if evals_only {
        jobs.retain(Job::runs_eval);
        jobs.iter_mut().for_each(make_eval_only);
    }
    jobs
}

/// Joins eval-only jobs that were selected apart: of those that InferenceX's dashboard would
/// record as one score, one stays. In the legacy dialect, all do.
pub fn distinct_evals(mut evals: Vec<Job>) -> Vec<Job> {
    if evals.iter().all(|job| job.dialect != Dialect::Legacy) {
        drop_collisions(&mut evals);
        evals.retain(Job::runs_eval);
    }
    evals
}

/// An eval-only job for each config of `jobs` that has none among `evals`, at its highest point.
pub(crate) fn for_the_rest(jobs: &[Job], evals: &[Job]) -> Vec<Job> {
    let covered: HashSet<_> = evals.iter().map(|job| &job.config).collect();
    let rest = group::by(jobs, |job| {
        Some(&job.config).filter(|key| !covered.contains(key))
    });
    let tops = tops(jobs, &rest).into_iter();
    tops.map(|index| eval_only(jobs[index].clone())).collect()
}

/// The job that runs the project's eval in place of its points.
pub(crate) fn eval_only(mut job: Job) -> Job {
    job.mark_for_eval(None);
    make_eval_only(&mut job);
    job
}

fn make_eval_only(job: &mut Job) {
    job.eval.only = true;
    job.power.required = false;
}

fn is_8k1k(job: &Job) -> bool {
    job.workload == Workload::Fixed(Lengths::LONG)
}

fn is_agentic(job: &Job) -> bool {
    job.workload.agentic().is_some()
}

fn is_busy(job: &Job) -> bool {
    job.highest() >= MIN_CONCURRENCY
}

/// The model as one engine serves it on one kind of machine.
fn service(job: &Job) -> [&str; 4] {
    let labels = &job.labels;
    [
        &labels.model,
        &labels.runner,
        &labels.framework,
        &labels.precision,
    ]
}

fn vendor_suite(job: &Job, project: &Project) -> Option<Suite> {
    let evals = &project.settings().evals;
    is_agentic(job).then(|| evals.suite_of(&job.labels.model_prefix, project.dialect()))?
}

fn mark_representatives(jobs: &mut Vec<Job>, project: &Project, evals_only: bool) {
    let mut picks = median_and_highest(jobs);
    picks.extend(top_of_each_curve(jobs, is_8k1k));
    if evals_only || !is_legacy(project) {
        picks.extend(agentic_picks(jobs, project));
    }
    for job in jobs.iter_mut() {
        job.eval.run = Some(false);
        if let Some(suite) = vendor_suite(job, project) {
            job.mark_for_eval(Some(suite));
        }
    }
    for index in picks {
        if jobs[index].runs_eval() {
            // Its vendor's suite has the job, so the common eval gets one of its own.
            jobs.push(eval_only(jobs[index].clone()));
        } else {
            jobs[index].mark_for_eval(None);
        }
    }
    if !is_legacy(project) {
        drop_collisions(jobs);
        jobs.retain(|job| job.runs_eval() || !job.is_eval_only());
    }
}

/// Single-node 8k1k jobs at the median and at the highest concurrency of their service.
fn median_and_highest(jobs: &[Job]) -> Vec<usize> {
    let groups = group::by(jobs, |job| {
        let eligible = !job.topology.is_multinode() && is_8k1k(job) && is_busy(job);
        eligible.then(|| (service(job), job.spec_decoding, job.topology.lead().dp_attn))
    });
    let mut picks = Vec::new();
    for group in groups {
        let mut levels: Vec<_> = group.iter().map(|&index| jobs[index].highest()).collect();
        levels.sort_unstable();
        levels.dedup();
        let wanted = [levels[levels.len() / 2], levels[levels.len() - 1]];
        let members = group.into_iter();
        picks.extend(members.filter(|&index| wanted.contains(&jobs[index].highest())));
    }
    picks
}

fn tops(jobs: &[Job], groups: &[Vec<usize>]) -> Vec<usize> {
    let tops = groups.iter().map(|members| group::highest(jobs, members));
    tops.flatten().collect()
}

fn top_of_each_curve(jobs: &[Job], kind: fn(&Job) -> bool) -> Vec<usize> {
    let groups = group::by(jobs, |job| {
        (job.topology.is_multinode() && kind(job) && is_busy(job)).then(|| job.curve())
    });
    tops(jobs, &groups)
}

fn agentic_picks(jobs: &[Job], project: &Project) -> Vec<usize> {
    let single = group::by(jobs, |job| {
        let dp_attn = job.topology.lead().dp_attn;
        let finer = (job.spec_decoding, dp_attn, &job.labels.image);
        let key = (service(job), (!is_legacy(project)).then_some(finer));
        (is_agentic(job) && !job.topology.is_multinode()).then_some(key)
    });
    let mut picks = tops(jobs, &single);
    picks.extend(top_of_each_curve(jobs, is_agentic));
    if !is_legacy(project) {
        // A service with no busy point still gets one eval.
        let services = group::by(jobs, |job| {
            (is_agentic(job) && job.topology.is_multinode()).then(|| service(job))
        });
        let best = tops(jobs, &services).into_iter();
        picks.extend(best.filter(|&index| !is_busy(&jobs[index])));
    }
    picks
}

/// Marks every agentic and 8k1k job, and joins the multi-node jobs of one curve into one.
fn mark_all(mut jobs: Vec<Job>, project: &Project) -> Vec<Job> {
    let eligible = |job: &Job| is_agentic(job) || is_8k1k(job);
    let curves = group::by(&jobs, |job| {
        (job.topology.is_multinode() && eligible(job)).then(|| job.curve())
    });
    let mut joined = vec![None; jobs.len()];
    for curve in curves {
        let points = curve.iter().flat_map(|&index| &jobs[index].concurrencies);
        let mut points: Vec<u32> = points.copied().collect();
        points.sort_unstable();
        points.dedup();
        joined[curve[0]] = Some(points);
    }
    let mut marked = Vec::with_capacity(jobs.len());
    for (mut job, joined) in jobs.drain(..).zip(joined) {
        if !eligible(&job) {
            continue;
        }
        if let Some(suite) = vendor_suite(&job, project) {
            let mut own = job.clone();
            own.mark_for_eval(Some(suite));
            marked.push(own);
        }
        match joined {
            Some(points) => job.concurrencies = points,
            None if job.topology.is_multinode() => continue,
            None => {}
        }
        job.mark_for_eval(None);
        if job.topology.is_multinode() && !is_agentic(&job) {
            job.eval.conc = None;
            job.eval.all_concs = Some(true);
        }
        marked.push(job);
    }
    if !is_legacy(project) {
        drop_collisions(&mut marked);
    }
    marked
}

/// InferenceX's dashboard keeps one score for evals that differ only in what it does not record,
/// such as the image or offloading. The first of them without offloading is the one that runs.
fn drop_collisions(jobs: &mut [Job]) {
    let mut order: Vec<_> = (0..jobs.len()).filter(|&i| jobs[i].runs_eval()).collect();
    order.sort_by_key(|&index| jobs[index].workload.kv_offload().is_some());
    let mut taken = HashSet::new();
    let mut losers = Vec::new();
    for index in order {
        let job = &jobs[index];
        let sizes = |w: &infersweep_config_model::Worker| (w.count, w.tp, w.ep, w.dp_attn);
        let decode = job.topology.pair().map(|(_, decode)| sizes(&decode));
        let recorded = (
            (service(job), &job.labels.model_prefix, job.labels.disagg),
            (job.spec_decoding, sizes(job.topology.lead()), decode),
            (job.vendor_suite(), job.workload.lengths()),
        );
        let mut free = job.eval_concurrencies();
        let wanted = free.len();
        free.retain(|&conc| taken.insert((recorded, conc)));
        if free.len() < wanted {
            losers.push((index, free));
        }
    }
    for (index, free) in losers {
        let job = &mut jobs[index];
        if free.is_empty() {
            job.vendor_suite = None;
            job.eval = EvalMarks {
                run: Some(false),
                only: job.eval.only,
                ..EvalMarks::default()
            };
        } else {
            job.concurrencies = free;
        }
    }
}

fn smoke(mut jobs: Vec<Job>) -> Vec<Job> {
    let mut evals: Vec<_> = jobs.iter().filter(|job| job.runs_eval()).cloned().collect();
    for job in &mut evals {
        make_eval_only(job);
        if job.topology.is_multinode() {
            job.concurrencies = job.eval_concurrencies();
            job.eval.all_concs = None;
        }
    }
    jobs.retain(|job| !job.is_eval_only());
    for job in &mut jobs {
        job.eval.run = Some(false);
    }
    trim::lowest_per_curve(&mut jobs);
    trim::lowest_per_curve(&mut evals);
    jobs.append(&mut evals);
    jobs
}
