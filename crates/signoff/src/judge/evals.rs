//! Check 2: every planned eval reached its threshold, on the whole set and the head's image.

use std::collections::BTreeSet;

use infersweep_changelog::Plan;
use infersweep_config_model::recipe::Arg;
use infersweep_config_model::{Project, short_model_name};
use infersweep_eval::{Task, Thresholds, full_size};
use infersweep_launch::{Options, resolve};
use infersweep_matrix::Job;
use infersweep_results::EvalRow;
use infersweep_source::{Findings, counted};

use super::case::scenarios;
use super::results::{self, Expected, Results};
use super::{Case, Outcome, listed};
use crate::error::Error;
use crate::verdict::Status::{Fail, NeedsReview, NotApplicable, Pass};

pub(super) fn check(case: &Case, results: Option<&Results>) -> Result<Outcome, Error> {
    let plan = match &case.plan {
        Err(_) => return Ok(Fail.because("no eval can be planned for this change")),
        Ok(None) => return Ok(NotApplicable.because("the plan has no eval")),
        Ok(Some(plan)) => plan,
    };
    let (jobs, mut questions) = (&plan.evals, waived(case, plan));
    if jobs.is_empty() {
        questions.extend(results.iter().flat_map(|it| &it.evals).map(unplanned));
        return Ok(match questions.is_empty() {
            true => NotApplicable.because("the plan has no eval"),
            false => NeedsReview
                .because("the plan has no eval; can accuracy have changed?")
                .with(questions),
        });
    }
    let Some((run, results)) = case.run.as_ref().zip(results) else {
        return Ok(Fail.because("no eval has run on any commit in this pull request"));
    };
    let main = &case.main;
    let thresholds = match &main.settings().evals.thresholds {
        Some(path) => Thresholds::in_tree(main.tree(), path)?,
        None => Thresholds::of_project(main.tree())?,
    };
    let swept = case
        .head
        .with_tree(case.evidence.project_tree(run.commit))?;

    let mut faults: Vec<_> = jobs
        .iter()
        .filter_map(|job| other_image(job, &swept, results))
        .collect();
    let (mut unused, mut judged): (Vec<_>, Vec<_>) = (results.evals.iter().collect(), Vec::new());
    let mut planned = Vec::new();
    for job in jobs {
        planned.extend(
            job.eval_concurrencies()
                .into_iter()
                .map(|at| (job, Expected::of(job), at)),
        );
    }
    // Overlapping ranges plan one eval twice, and check 14 says so.
    let mut seen = BTreeSet::new();
    planned.retain(|(job, _, at)| {
        seen.insert((
            job.fingerprint(),
            job.vendor_suite().map(|it| &it.suite),
            *at,
        ))
    });
    let usual = task_name(main)?;
    for (job, expected, concurrency) in &planned {
        let task = job.vendor_suite().map_or(usual.as_str(), |it| &it.suite);
        let fits = |row: &&EvalRow| {
            row.conc == *concurrency && row.task == task && expected.describes_eval(row)
        };
        let name = results::name(job, *concurrency);
        let Some(row) = unused
            .iter()
            .position(fits)
            .map(|index| unused.remove(index))
        else {
            faults.extend(results.lost.clone());
            faults.push(format!("{name} has no eval result for {task}"));
            continue;
        };
        if !names_the_model(case, job, &row.model) {
            questions.push(format!(
                "{name} asked `{}`, not `{}`",
                row.model, job.labels.model
            ));
        }
        judged.push((*job, row));
    }
    // A job can score several tasks, and a good score must not hide a bad one.
    for row in unused {
        questions.push(unplanned(row));
        let fitting = planned
            .iter()
            .find(|(_, expected, _)| expected.describes_eval(row));
        judged.extend(fitting.map(|(job, ..)| (*job, row)));
    }
    for &(job, row) in &judged {
        let fault = fault(row, row.threshold(&thresholds));
        faults.extend(
            fault.map(|fault| format!("{}: {} {fault}", results::name(job, row.conc), row.task)),
        );
    }
    if !faults.is_empty() {
        return Ok(Fail
            .because(format!("the evals of run {} do not all pass", run.id))
            .with(faults));
    }

    let scores = judged.iter().filter_map(|(_, row)| Some(row.lowest()?.0));
    let (low, high) = scores.fold((f64::MAX, f64::MIN), |(a, b), score| {
        (a.min(score), b.max(score))
    });
    let scores = if low < high {
        format!("{low:.4} to {high:.4}")
    } else {
        format!("{low:.4}")
    };
    let bars: BTreeSet<_> = (judged.iter())
        .map(|(_, row)| format!("{} for {}", row.threshold(&thresholds), row.task))
        .collect();
    let reason = format!(
        "{} scored {scores}, against {}, on {}",
        counted(judged.len(), "eval"),
        Vec::from_iter(bars).join(" and "),
        listed(
            jobs.iter()
                .map(|job| &job.labels.image)
                .collect::<BTreeSet<_>>()
        ),
    );
    let unsized_ = judged
        .iter()
        .filter(|(_, row)| full_size(&row.task).is_none());
    questions.extend(unsized_.map(|(_, row)| {
        let asked = row.n_eff.unwrap_or(0);
        format!(
            "`{}` asked {asked} questions, of a set of unknown size",
            row.task
        )
    }));
    Ok(match questions.is_empty() {
        true => Pass.because(reason + ", over the whole set"),
        false => NeedsReview
            .because(reason + ", but do they vouch for the change?")
            .with(questions),
    })
}

/// The base branch's task, for jobs that name no suite.
fn task_name(main: &Project) -> Result<String, Error> {
    let (tree, evals) = (main.tree(), &main.settings().evals);
    let name = &evals.task;
    let task = match tree.is_file(name) {
        _ if evals.commands.contains_key(name) => return Ok(name.clone()),
        true => Task::read(&tree.root().join(name))?,
        false => Task::find(name)?,
    };
    Ok(task.name().to_owned())
}

/// The configs that an entry's options leave without an eval, whatever other configs get.
fn waived(case: &Case, plan: &Plan) -> Vec<String> {
    let scored = scenarios(&plan.evals);
    let waiver = |job: &Job| {
        let (key, scenario) = (&job.config, job.workload.scenario_type());
        let entries = plan.entries.iter();
        let mut entries = entries.filter(|it| it.names(key) && it.covers(scenario));
        let option = entries.find_map(|entry| match entry.no_evals {
            true => Some("no-evals"),
            false => entry.eval_min_prefill_ep.map(|_| "eval-min-prefill-ep"),
        })?;
        (!scored.contains(&(key, scenario)))
            .then(|| format!("`{key}` has no eval, and its entry says `{option}`"))
    };
    case.jobs.iter().filter_map(waiver).collect()
}

/// A merge publishes every result of the run, planned or not.
fn unplanned(row: &EvalRow) -> String {
    let EvalRow {
        task,
        model,
        hw,
        conc,
        ..
    } = row;
    format!("the run holds an unplanned eval: `{task}` of `{model}` on `{hw}`, concurrency {conc}")
}

/// An eval records the name that the server goes by: the checkpoint's, its folder's or the recipe's.
fn names_the_model(case: &Case, job: &Job, asked: &str) -> bool {
    let model = &job.labels.model;
    let is_local = asked.starts_with('/') || !asked.contains('/');
    let served = || {
        let recipe = resolve(&case.head, job, &Options::default(), &mut Findings::new())?;
        let role = recipe.generating_role();
        let flag = recipe.role(role)?.args.find(&["served-model-name"]);
        (flag.map(Arg::text)).or_else(|| recipe.engine_of(role).served_model_name.clone())
    };
    ["", "unknown"].contains(&asked)
        || asked.eq_ignore_ascii_case(model)
        || (is_local && short_model_name(asked) == short_model_name(model))
        || served().is_some_and(|name| name == asked)
}

/// Eval results name no image, so it is told by the run's commit and by its other results.
fn other_image(job: &Job, swept: &Project, results: &Results) -> Option<String> {
    let (key, image) = (&job.config, &job.labels.image);
    let Some(config) = swept.config(key) else {
        return Some(format!(
            "`{key}` did not exist at the commit that was swept"
        ));
    };
    let expected = Expected::of(job);
    let beside = results
        .points
        .iter()
        .filter(|point| expected.describes(point));
    let beside: Vec<_> = beside.map(|point| &point.setup.image).collect();
    let measured = beside.first().copied().filter(|_| !beside.contains(&image));
    let other = Some(&config.labels.image)
        .filter(|it| *it != image)
        .or(measured)?;
    Some(format!("`{key}` ran on `{other}`, not `{image}`"))
}

fn fault(row: &EvalRow, threshold: f64) -> Option<String> {
    if let Some(marks) = row.marks.label() {
        return Some(format!("is a {marks} result"));
    }
    let (asked, whole) = (row.n_eff.unwrap_or(0), full_size(&row.task).unwrap_or(1));
    let shortfall = row.shortfall(threshold).map(|it| it.to_string());
    shortfall.or_else(|| (asked < whole).then(|| format!("covers {asked} of {whole} questions")))
}
