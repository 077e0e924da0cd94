//! A run directory: what was planned, what came of it, and what did not.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Error, EvalRow, Point, Prices, Record, Result, Reused, Setup, Slo, collect_evals, files,
};

const FORMAT: u64 = 1;
pub(crate) const PLAN_FILE: &str = "plan.json";

/// What a run set out to measure: all that its report needs besides the `agg_*` files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Plan {
    format: u64,
    /// Its jobs.
    pub jobs: Vec<PlannedJob>,
    /// The project's own prices.
    #[serde(default)]
    pub prices: Prices,
    /// The limits within which the run's own report names the best set-up.
    #[serde(default, skip_serializing_if = "Slo::is_empty")]
    pub slo: Slo,
}

/// One job of a [`Plan`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PlannedJob {
    /// Its folder under `jobs/`.
    pub name: String,
    /// What it measures.
    pub setup: Setup,
    /// Its points; none if it only runs evals.
    pub concurrencies: Vec<u32>,
    /// Its evals, one for each row that it should give.
    pub evals: Vec<PlannedEval>,
    /// Why it failed or was cancelled. The first line is the summary.
    pub failure: Option<String>,
}

/// One eval of a [`PlannedJob`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PlannedEval {
    /// The task's name, as result files have it.
    pub task: String,
    /// What every filter must reach.
    pub threshold: f64,
    /// When it was scored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub date: Option<Timestamp>,
    /// Set if an earlier run scored it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reused: Option<Reused>,
}

impl PlannedEval {
    /// An eval of `task` that must reach `threshold`.
    pub fn new(task: impl Into<String>, threshold: f64) -> Self {
        Self {
            task: task.into(),
            threshold,
            date: None,
            reused: None,
        }
    }
}

/// A job that failed, or that has not given all that was planned.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Gap {
    /// The job's folder.
    pub job: String,
    /// What it measures.
    pub setup: Setup,
    /// The points without a record.
    pub concurrencies: Vec<u32>,
    /// The tasks without a score.
    pub evals: Vec<String>,
    /// Why it failed; `None` if it has simply not finished.
    pub failure: Option<String>,
}

impl Plan {
    /// A plan with the built-in prices.
    pub fn new(jobs: Vec<PlannedJob>) -> Self {
        Self {
            format: FORMAT,
            jobs,
            prices: Prices::default(),
            slo: Slo::default(),
        }
    }

    /// Writes `plan.json`, after which the directory can be reported on at any time.
    pub fn write(&self, run_dir: &Path) -> Result<()> {
        files::write_json(&run_dir.join(PLAN_FILE), self)
    }

    pub(crate) fn read(run_dir: &Path) -> Result<Self> {
        let path = run_dir.join(PLAN_FILE);
        let json: Value = files::json(&path)?;
        if let Some(format) = json["format"].as_u64().filter(|format| *format > FORMAT) {
            let problem = format!(
                "format {format} is newer than this infersweep reads ({FORMAT}); upgrade it"
            );
            return Err(Error::content(&path, problem));
        }
        serde_json::from_value(json).map_err(|error| Error::content(&path, error))
    }

    /// Hands each record in the jobs' folders to `take`, and returns the evals. A file that can't be
    /// read fails its job and no other.
    pub(crate) fn gather(&mut self, run_dir: &Path, mut take: impl FnMut(Record)) -> Vec<EvalRow> {
        let mut evals = Vec::new();
        for job in &mut self.jobs {
            let dir = run_dir.join("jobs").join(&job.name);
            if !dir.is_dir() {
                continue;
            }
            let mut problems = Vec::new();
            let mut records = Vec::new();
            for path in files::list(&dir).unwrap_or_default() {
                if files::name(&path).starts_with("agg_") && files::name(&path).ends_with(".json") {
                    match Record::read(&path) {
                        Ok(record) => records.push(record.of_job(&job.name)),
                        Err(error) => problems.push(error.to_string()),
                    }
                }
            }
            records.sort_by_key(|record| (record.point().conc, record.point().provenance.repeat));
            records.into_iter().for_each(&mut take);
            match collect_evals(&dir) {
                Ok(rows) => evals.extend(rows.into_iter().map(|row| job.label_eval(row, run_dir))),
                Err(error) => problems.push(error.to_string()),
            }
            if !problems.is_empty() {
                problems.splice(0..0, job.failure.take());
                job.failure = Some(problems.join("\n"));
            }
        }
        evals
    }

    pub(crate) fn gaps(&self, points: &[Point], rows: &[EvalRow]) -> Vec<Gap> {
        let measured: HashSet<_> = points
            .iter()
            .map(|it| (it.job.as_deref(), it.conc))
            .collect();
        let mut scored = HashMap::<_, usize>::new();
        for row in rows {
            *scored
                .entry((row.origin.job.as_deref(), row.task.as_str()))
                .or_default() += 1;
        }
        let mut gaps = Vec::new();
        for job in &self.jobs {
            let mut concurrencies = job.concurrencies.clone();
            concurrencies.retain(|conc| !measured.contains(&(Some(job.name.as_str()), *conc)));
            let mut evals = Vec::new();
            for PlannedEval { task, .. } in &job.evals {
                match scored.get_mut(&(Some(job.name.as_str()), task.as_str())) {
                    Some(left @ 1..) => *left -= 1,
                    _ => evals.push(task.clone()),
                }
            }
            if job.failure.is_some() || !concurrencies.is_empty() || !evals.is_empty() {
                let (setup, failure) = (job.setup.clone(), job.failure.clone());
                gaps.push(Gap {
                    job: job.name.clone(),
                    setup,
                    concurrencies,
                    evals,
                    failure,
                });
            }
        }
        gaps
    }

    pub(crate) fn threshold(&self, row: &EvalRow) -> Option<f64> {
        let job = self
            .jobs
            .iter()
            .find(|job| Some(&job.name) == row.origin.job.as_ref())?;
        Some(
            job.evals
                .iter()
                .find(|eval| eval.task == row.task)?
                .threshold,
        )
    }
}

impl PlannedJob {
    /// A job with no eval that has not failed.
    pub fn new(name: impl Into<String>, setup: Setup, concurrencies: Vec<u32>) -> Self {
        Self {
            name: name.into(),
            setup,
            concurrencies,
            evals: Vec::new(),
            failure: None,
        }
    }

    fn label_eval(&self, mut row: EvalRow, run_dir: &Path) -> EvalRow {
        if let Ok(inside) = Path::new(&row.source).strip_prefix(run_dir) {
            row.source = inside.to_string_lossy().into_owned();
        }
        row.origin.job = Some(self.name.clone());
        row.origin.config.clone_from(&self.setup.config);
        row.origin.params.clone_from(&self.setup.params);
        // The tasks of a group are scored together, under the group's name.
        let names = [Some(&row.task), row.origin.group.as_ref()];
        if let Some(eval) = self.evals.iter().find(|it| names.contains(&Some(&it.task))) {
            (row.origin.date, row.origin.reused) = (eval.date, eval.reused.clone());
        }
        row.marks.simulated |= self.setup.marks.simulated;
        row.marks.quick |= self.setup.marks.quick;
        row
    }
}
