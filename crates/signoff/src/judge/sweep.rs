//! Check 1: every planned job ran green, on a commit whose jobs and recipes are the head's.

use std::collections::{BTreeMap, BTreeSet};

use infersweep_changelog::{Affected, Plan, affected};
use infersweep_matrix::Job;
use infersweep_results::{Point, Setup};
use infersweep_source::counted;

use super::case::scenarios;
use super::edits;
use super::results::{self, Expected, Results};
use super::{Case, Outcome, cite, listed};
use crate::discussion;
use crate::error::Error;
use crate::evidence::{JobGroup, Run};
use crate::verdict::Status::{Fail, NeedsReview, NotApplicable, Pass};

pub(super) fn check(case: &Case, results: Option<&Results>) -> Result<Outcome, Error> {
    let plan = match &case.plan {
        Err(findings) => {
            let errors = findings.errors().map(cite);
            return Ok(Fail
                .because("no sweep can be planned for this change")
                .with(errors));
        }
        Ok(Some(plan)) if !case.runs_nothing() => plan,
        Ok(_) => return Ok(without_a_plan(case, results)),
    };
    let Some((run, results)) = case.run.as_ref().zip(results) else {
        let pinned = discussion::reuse(case.facts).and_then(|reuse| reuse.run);
        return Ok(Fail.because(match pinned {
            Some(id) => {
                format!("run {id}, which the reuse command names, is no sweep of a pull request")
            }
            None => "no sweep has run on any commit in this pull request".to_owned(),
        }));
    };
    let (id, commit) = (run.id, run.commit.short());

    let changes = changes_since_sweep(case, plan, run)?;
    if !changes.is_empty() {
        let reason =
            format!("the head's jobs or recipes are not those that run {id} swept at `{commit}`");
        return Ok(Fail.because(reason).with(changes));
    }
    let mut faults = jobs_not_green(plan, run);
    let (missing, mut questions) = points(&plan.benchmarks, &results.points);
    if !missing.is_empty() && !results.lost.is_empty() {
        faults.extend(results.lost.clone());
    }
    faults.extend(missing);
    if !faults.is_empty() {
        let reason = format!("run {id} at `{commit}` is not the whole planned sweep, green");
        return Ok(Fail.because(reason).with(faults));
    }

    let head = &case.facts.pull.head.sha;
    questions.extend(unmeasured(case, plan));
    questions.extend(results.lost.clone());
    let edited = edits::since(case.evidence, run.commit)?.into_iter();
    let edited = edited.filter(|path| case.compared.is_code(path));
    questions
        .extend(edited.map(|path| format!("the pull request has edited `{path}` since the sweep")));

    let points = plan.benchmarks.iter().map(|job| job.concurrencies.len());
    let mut reason = format!(
        "run {id} at `{commit}` is green for the whole plan: {} ({}) and {}",
        counted(plan.benchmarks.len(), "job"),
        counted(points.sum(), "point"),
        counted(plan.evals.len(), "eval")
    );
    if case.facts.reused_commit.is_some() {
        reason += "; that commit is not in this pull request";
    }
    if run.commit != head {
        reason += "; the head has the same jobs and recipes, so it can be reused";
    }
    Ok(match questions.is_empty() {
        true => Pass.because(reason),
        false => NeedsReview
            .because(reason + ", but do its numbers stand?")
            .with(questions),
    })
}

/// The configs that change, while their entries ask for evals alone or leave a scenario out.
fn unmeasured(case: &Case, plan: &Plan) -> Vec<String> {
    let planned = scenarios(&plan.benchmarks);
    let lacks_a_run = |config: &&Affected| {
        (config.to_measure.iter()).any(|&kind| !planned.contains(&(&config.key, kind)))
    };
    let describe = |config: &Affected| {
        let what = Vec::from_iter(config.differences.iter().map(String::as_str)).join("; ");
        format!(
            "`{}` changes, but its throughput is not measured: {what}",
            config.key
        )
    };
    case.affected
        .iter()
        .filter(lacks_a_run)
        .map(describe)
        .collect()
}

fn without_a_plan(case: &Case, results: Option<&Results>) -> Outcome {
    let code = case.code();
    let reused = results.filter(|_| discussion::reuse(case.facts).is_some());
    if !case.submitted.is_empty() {
        let reason = "configs change, but the changelog asks for no sweep";
        Fail.because(reason).with([listed(&case.submitted)])
    } else if reused.is_some_and(|it| !it.points.is_empty() || !it.evals.is_empty()) {
        let reason = "the changelog asks for no sweep; should the reuse command publish one?";
        NeedsReview
            .because(reason)
            .with(code.iter().map(|path| format!("`{path}` changes")))
    } else if code.is_empty() {
        NotApplicable.because("nothing that is measured changes")
    } else {
        let reason = "the changelog asks for no sweep; can these files change a measurement?";
        NeedsReview.because(reason).with([listed(code)])
    }
}

/// How the planned configs have changed since they were swept.
fn changes_since_sweep(case: &Case, plan: &Plan, run: &Run) -> Result<Vec<String>, Error> {
    if *run.commit == case.facts.pull.head.sha {
        return Ok(Vec::new());
    }
    let swept = case
        .head
        .with_tree(case.evidence.project_tree(run.commit))?;
    let planned = scenarios(plan.benchmarks.iter().chain(&plan.evals));
    let mut changes = Vec::new();
    for config in affected(&swept, &case.head)? {
        if config
            .scenarios
            .iter()
            .any(|&kind| planned.contains(&(&config.key, kind)))
        {
            let differences = config.differences.iter();
            changes.extend(
                differences.map(|what| format!("`{}` since the sweep: {what}", config.key)),
            );
        }
    }
    Ok(changes)
}

fn jobs_not_green(plan: &Plan, run: &Run) -> Vec<String> {
    let red = run.not_green().into_iter();
    let mut faults: Vec<_> =
        (red.map(|check| format!("{}: `{}`", check.outcome(), check.name))).collect();
    let mut planned: BTreeMap<JobGroup, usize> = BTreeMap::new();
    for job in plan
        .benchmarks
        .iter()
        .chain(&plan.evals)
        .filter(|_| run.has_job_groups())
    {
        *planned.entry(JobGroup::of_job(job)).or_default() += 1;
    }
    for (group, jobs) in planned {
        let in_group = run
            .checks
            .iter()
            .filter(|check| JobGroup::of_check(check) == Some(group));
        let green = in_group.filter(|check| check.is_green()).count();
        if green < jobs {
            faults.push(format!(
                "{green} of {} ran green",
                counted(jobs, &format!("{group} job"))
            ));
        }
    }
    faults
}

/// What is wrong with the planned points, and what is doubtful. No result counts for two.
fn points(jobs: &[Job], measured: &[Point]) -> (Vec<String>, Vec<String>) {
    let mut unused: Vec<_> = measured.iter().collect();
    let (mut faults, mut questions) = (Vec::new(), Vec::new());
    let mut seen = BTreeSet::new();
    for job in jobs {
        let expected = Expected::of(job);
        // An older sweep's fingerprint covers the row and not the recipe, and the oldest have none.
        let (of_row, of_recipe) = (job.fingerprint(), job.recipe_fingerprint());
        let has_other_fingerprint = |point: &Point| {
            ![of_row.as_str(), &of_recipe, ""].contains(&&*point.setup.recipe_fingerprint)
        };
        let fault = |point: &Point| {
            let (planned, ran) = (&expected.0, &point.setup);
            let fault = match ran.marks.label() {
                Some(marks) => format!("is a {marks} result"),
                None if ran.image != planned.image => {
                    format!("ran on `{}`, not `{}`", ran.image, planned.image)
                }
                None if ran.model != planned.model => {
                    format!("served `{}`, not `{}`", ran.model, planned.model)
                }
                None if of_row == of_recipe && has_other_fingerprint(point) => {
                    "has another job's recipe fingerprint".to_owned()
                }
                // Too few would raise every figure per GPU.
                None if expected.gpus(point).any(|(planned, ran)| ran < planned) => {
                    expected.other_gpus(point)
                }
                None if !point.is_usable() || point.throughput.is_none_or(|it| it <= 0.0) => {
                    "failed, or was cut short".to_owned()
                }
                None => return None,
            };
            Some(fault)
        };
        for &concurrency in &job.concurrencies {
            // Overlapping ranges plan one point twice, and check 14 says so.
            if !seen.insert((of_row.clone(), concurrency)) {
                continue;
            }
            let name = results::name(job, concurrency);
            let fits = |point: &Point| point.conc == concurrency && expected.describes(point);
            let fitting = unused.iter().enumerate().filter(|(_, point)| fits(point));
            let best = fitting
                .min_by_key(|(_, point)| (fault(point).is_some(), has_other_fingerprint(point)));
            let Some(point) = best
                .map(|(index, _)| index)
                .map(|index| unused.remove(index))
            else {
                faults.push(format!("{name} has no result"));
                continue;
            };
            faults.extend(fault(point).map(|fault| format!("{name} {fault}")));
            // What InferenceX fills into a recipe before it hashes it changes from month to month.
            if has_other_fingerprint(point) {
                questions.push(format!(
                    "{name} has a recipe fingerprint that is not the head's; did the sweep use a later InferenceX?"
                ));
            }
            // InferenceX's launchers may count the idle GPUs of a node.
            if expected.gpus(point).any(|(planned, ran)| ran > planned) {
                questions.push(format!("{name} {}", expected.other_gpus(point)));
            }
            questions.extend(
                point
                    .audit
                    .doubts
                    .iter()
                    .map(|doubt| format!("{name} is {}. {}", doubt.id(), doubt.cause())),
            );
        }
    }
    // A merge publishes every result of the run, planned or not.
    if let Some(marks) = unused.iter().find_map(|point| point.setup.marks.label()) {
        faults.push(format!("the run also holds {marks} results"));
    }
    questions.extend(unused.iter().map(|point| {
        let Setup { model, hardware, layout, image, .. } = &point.setup;
        format!(
            "the run holds an unplanned result: `{model}` on `{hardware}`, {layout}, concurrency {}, `{image}`",
            point.conc
        )
    }));
    (faults, questions)
}
