//! Check 2: every planned eval reached its threshold, on the whole set and the head's image.

use std::collections::BTreeSet;

use infersweep_config_model::Project;
use infersweep_eval::{Thresholds, full_size};
use infersweep_matrix::Job;
use infersweep_results::EvalRow;

use super::results::{self, Expected, Results};
use super::{Case, Outcome, count, listed};
use crate::error::Error;
use crate::verdict::Status::{Fail, NeedsReview, NotApplicable, Pass};

pub(super) fn check(case: &Case, results: Option<&Results>) -> Result<Outcome, Error> {
    let jobs = match &case.plan {
        Err(_) => return Ok(Fail.because("no eval can be planned for this change")),
        Ok(Some(plan)) if !plan.evals.is_empty() => &plan.evals,
        Ok(Some(plan)) if plan.entries.iter().any(|entry| entry.no_evals) => {
            return Ok(
                NeedsReview.because("the changelog says `no-evals`; can accuracy have changed?")
            );
        }
        Ok(_) => return Ok(NotApplicable.because("the plan has no eval")),
    };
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
    planned.retain(|(job, _, at)| seen.insert((job.fingerprint(), job.eval_suite().suite(), *at)));
    for (job, expected, concurrency) in &planned {
        match unused
            .iter()
            .position(|row| row.conc == *concurrency && expected.describes_eval(row))
        {
            Some(index) => judged.push((*job, unused.remove(index))),
            None => {
                faults.extend(results.lost.clone());
                faults.push(format!(
                    "{} has no eval result",
                    results::name(job, *concurrency)
                ));
            }
        }
    }
    // A job can score several tasks, and a good score must not hide a bad one.
    for row in unused {
        let fitting = planned
            .iter()
            .find(|(_, expected, _)| expected.describes_eval(row));
        judged.extend(fitting.map(|(job, ..)| (*job, row)));
    }
    let bar = |job: &Job, row: &EvalRow| {
        thresholds
            .get(Some(&job.labels.model_prefix), &row.task)
            .value
    };
    for &(job, row) in &judged {
        let fault = fault(row, bar(job, row));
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
        .map(|(job, row)| format!("{} for {}", bar(job, row), row.task))
        .collect();
    let reason = format!(
        "{} scored {scores}, against {}, on {}",
        count(judged.len(), "eval"),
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
    let unsized_: Vec<_> = unsized_
        .map(|(_, row)| format!("`{}` asked {} questions", row.task, row.n_eff.unwrap_or(0)))
        .collect();
    Ok(match unsized_.is_empty() {
        true => Pass.because(reason + ", over the whole set"),
        false => NeedsReview
            .because(reason + "; was each the whole set?")
            .with(unsized_),
    })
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
    let whole = full_size(&row.task).unwrap_or(1);
    Some(
        match (row.marks.label(), row.lowest(), row.n_eff.unwrap_or(0)) {
            (Some(marks), ..) => format!("is a {marks} result"),
            (_, None, _) => "has no score".to_owned(),
            (_, Some((score, _)), _) if !(threshold..=1.0).contains(&score) => {
                format!("scored {score:.4}, and needs {threshold}")
            }
            (.., asked) if asked < whole => format!("covers {asked} of {whole} questions"),
            _ => return None,
        },
    )
}
