//! From a request to frozen jobs. Nothing is started or written.

mod freeze;
mod identity;
mod preflight;
mod preview;
mod request;
mod select;

use std::path::PathBuf;

use infersweep_config_model::Project;
use infersweep_config_model::cluster::Cluster;
use infersweep_matrix::Job;
use infersweep_results::Prices;
use infersweep_source::{Findings, ReadError, SourceFile};

pub use self::preview::{DryRun, dry_run};
pub use self::request::{Evals, Request};
use crate::ExecutorError;
use crate::job::JobSpec;

/// The jobs of a run, each with its deployment and its load.
#[derive(Clone, Debug)]
pub struct Plan {
    pub(crate) request: Request,
    pub(crate) cluster: Cluster,
    pub(crate) prices: Prices,
    /// The project's git commit, if it has one.
    pub(crate) revision: Option<String>,
    pub(crate) jobs: Vec<Frozen>,
    warnings: Findings,
    notes: Vec<String>,
}

#[derive(Clone, Debug)]
pub(crate) struct Frozen {
    pub spec: JobSpec,
    /// The resolved recipe.
    pub recipe: Option<String>,
}

/// A run can't be planned, or could not work.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PlanError {
    /// The input files have errors.
    #[error(transparent)]
    Findings(#[from] Findings),
    /// The matrix can't be expanded.
    #[error(transparent)]
    Matrix(#[from] infersweep_matrix::Error),
    /// The request names a config that does not exist.
    #[error(transparent)]
    Key(#[from] infersweep_config_model::KeyError),
    /// A file can't be read.
    #[error(transparent)]
    Read(#[from] ReadError),
    /// The eval's task or thresholds can't be read.
    #[error(transparent)]
    Eval(#[from] infersweep_eval::Error),
    /// The changelog can't be compared with the base revision.
    #[error(transparent)]
    Changelog(infersweep_changelog::Error),
    /// `--traces` names nothing.
    #[error(transparent)]
    Traces(#[from] infersweep_loadgen::trace::Error),
    /// `--cluster` names nothing.
    #[error("there is no cluster file {}; check the path", .0.display())]
    NoCluster(PathBuf),
    /// No job is left after the filters.
    #[error("nothing to run: {0}")]
    Empty(String),
    /// These problems would stop jobs that can be planned.
    #[error("nothing was started:\n  - {}", .0.join("\n  - "))]
    Preflight(Vec<String>),
    /// The scheduler could not be asked.
    #[error(transparent)]
    Executor(#[from] ExecutorError),
}

/// Plans the jobs that `request` asks of `project`. The errors of all jobs are reported together.
pub fn plan(project: &Project, request: &Request) -> Result<Plan, PlanError> {
    plan_for(Purpose::Run, project, request)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    Run,
    /// The plan is only shown, so a job that a run would refuse can be in it.
    Show,
}

fn plan_for(purpose: Purpose, project: &Project, request: &Request) -> Result<Plan, PlanError> {
    let request = request.anchored();
    let (mut findings, mut notes) = (Findings::new(), Vec::new());
    let cluster = cluster(project, &request, &mut findings)?;
    let jobs = select::jobs(project, &request, &mut findings, &mut notes)?;
    // Not later: a job that can't be launched stays an error, whatever its rule's level.
    project.apply_levels(&mut findings);
    let mut freezer = freeze::Freezer::new(purpose, project, &request, &cluster)?;
    let jobs = jobs
        .into_iter()
        .filter_map(|job| freezer.freeze(job, &mut findings))
        .collect();
    notes.extend(freezer.into_notes());

    findings.sort();
    if findings.has_errors() {
        return Err(findings.into());
    }
    let revision = project
        .tree()
        .at("HEAD")
        .ok()
        .and_then(|at| at.commit().map(str::to_owned));
    let prices = Prices::of_project(project.settings());
    Ok(Plan {
        request,
        cluster,
        prices,
        revision,
        jobs,
        warnings: findings,
        notes,
    })
}

fn cluster(
    project: &Project,
    request: &Request,
    findings: &mut Findings,
) -> Result<Cluster, PlanError> {
    let Some(name) = &request.cluster else {
        return Ok(Cluster::default());
    };
    let like_a_path = name.components().count() > 1
        || name
            .extension()
            .is_some_and(|end| end == "yaml" || end == "yml");
    let cluster = match project.runners().file() {
        _ if name.is_file() => Cluster::read(&SourceFile::open(name)?, findings),
        Some(runners) if !like_a_path => {
            Cluster::from_runners(runners, &name.to_string_lossy(), findings)
        }
        _ => return Err(PlanError::NoCluster(name.clone())),
    };
    cluster.ok_or_else(|| std::mem::take(findings).into())
}

impl Plan {
    /// The jobs of the matrix, in order.
    pub fn jobs(&self) -> impl Iterator<Item = &Job> {
        self.jobs.iter().map(|frozen| &frozen.spec.job)
    }

    /// The warnings about its input files.
    pub fn warnings(&self) -> &Findings {
        &self.warnings
    }

    /// What a user should know of how the request was understood.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }
}
