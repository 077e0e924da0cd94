//! What `--dry-run` prints.

use std::collections::HashMap;
use std::fmt::Write;
use std::path::Path;

use infersweep_launch::supervise;
use infersweep_matrix::Job;
use infersweep_source::Findings;

use super::{Plan, PlanError};
use crate::executor::Attempt;
use crate::job::{JobDir, JobSpec, TypedSecrets};
use crate::sharing::{self, StartKey};
use crate::{Driving, backend, counted, listed};

/// What a run would do.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DryRun {
    /// Each job with its nodes, GPUs, processes and batch script, and then the totals.
    pub text: String,
    /// The jobs of the matrix.
    pub jobs: Vec<Job>,
    /// See [`Plan::warnings`]. A job that can be shown but not run is among them, and so are the
    /// errors of the checks, which would stop a real run.
    pub warnings: Findings,
    /// See [`Plan::notes`].
    pub notes: Vec<String>,
}

impl DryRun {
    pub(super) fn of(plan: Plan, folder: &Path, driving: &Driving) -> Result<Self, PlanError> {
        Ok(Self {
            text: plan.preview(folder, driving)?,
            jobs: plan.jobs().cloned().collect(),
            warnings: plan.warnings,
            notes: plan.notes,
        })
    }
}

impl Plan {
    /// One line of totals.
    pub fn totals(&self) -> String {
        let jobs = || self.jobs.iter().map(|planned| &planned.spec);
        let evals = jobs()
            .flat_map(|job| &job.eval)
            .map(|eval| eval.concurrencies.len())
            .sum();
        let largest = jobs()
            .filter(|job| job.deployment.external.is_none())
            .map(|job| (job.nodes(), job.deployment.total_gpus()))
            .max();
        let mut line = format!(
            "{}, {} and {}",
            counted(self.jobs.len(), "job"),
            counted(jobs().map(|job| job.points.len()).sum(), "point"),
            counted(evals, "eval"),
        );
        if let Some((nodes, gpus)) = largest {
            let (nodes, gpus) = (
                counted(nodes as usize, "node"),
                counted(gpus as usize, "GPU"),
            );
            line += &format!("; the largest job takes {nodes} and {gpus}");
        }
        let reused = self.jobs.iter().map(|job| job.taken.len()).sum();
        if reused > 0 {
            line += &format!("; {} reused", counted(reused, "result"));
        }
        let starts = sharing::starts(self.to_start());
        if largest.is_some() && starts < self.jobs.len() {
            line += &format!("; {} of the engines", counted(starts, "start"));
        }
        line
    }

    fn preview(&self, folder: &Path, driving: &Driving) -> Result<String, PlanError> {
        let run = std::path::absolute(folder).unwrap_or_else(|_| folder.into());
        let mut text = String::new();
        let mut hosts = HashMap::new();
        let costs = self.costs();
        for (index, spec) in self.to_start().enumerate() {
            text += &heading(spec);
            if let Some(external) = &spec.deployment.external {
                let _ = writeln!(
                    text,
                    "#   starts nothing, and sends requests to {}",
                    external.base_url
                );
            }
            let _ = writeln!(text, "#   {}", costs.of_job(index));
            let host = StartKey::of(spec).map(|key| *hosts.entry(key).or_insert(&spec.name));
            if let Some(host) = host.filter(|&host| *host != spec.name) {
                let _ = writeln!(text, "#   shares the start of {host}\n");
                continue;
            }
            let dir = JobDir::in_run(&run, &spec.name);
            let mut site = spec.site(&dir.logs());
            site.program.clone_from(&driving.program);
            match supervise::preview(&spec.deployment, site) {
                Ok(commands) => {
                    for (process, command) in spec.deployment.processes.iter().zip(commands) {
                        let _ =
                            writeln!(text, "#   {} on {}: {command}", process.name, process.node);
                    }
                }
                Err(error) => text += &format!("#   its commands cannot be made here: {error}\n"),
            }
            let attempt = Attempt {
                spec,
                dir: &dir,
                number: 1,
                tag: "dry-run".to_owned(),
                secrets: &TypedSecrets::default(),
            };
            text += &backend::script(&attempt, &driving.program)?.unwrap_or_default();
            text += "\n";
        }
        Ok(format!("{text}# {costs}\n# {}\n", self.totals()))
    }
}

fn heading(spec: &JobSpec) -> String {
    let work = match &spec.eval {
        Some(eval) => format!(
            "{} at concurrency {}",
            eval.task_name(),
            listed(&eval.concurrencies)
        ),
        None => format!("concurrency {}", listed(&spec.points)),
    };
    if spec.deployment.external.is_some() {
        return format!("# {}: {work}\n", spec.name);
    }
    let nodes = counted(spec.nodes() as usize, "node");
    let gpus = counted(spec.deployment.total_gpus() as usize, "GPU");
    format!("# {}: {nodes}, {gpus}, {work}\n", spec.name)
}
