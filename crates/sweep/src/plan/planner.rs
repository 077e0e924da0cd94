//! Choosing the jobs, freezing them and checking them.

use std::collections::HashSet;
use std::path::Path;

use infersweep_checks::Checker;
use infersweep_config_model::Project;
use infersweep_config_model::cluster::{Cluster, Scheduler};
use infersweep_matrix::Job;
use infersweep_results::Prices;
use infersweep_source::{Findings, SourceFile};

use super::freeze::{Freezer, Purpose};
use super::reuse::Reuse;
use super::{DryRun, Plan, PlanError, PlannedJob, by_runner, select};
use crate::forecast::label;
use crate::{Asked, Driving, Forecaster, Request};

/// Turns a request into a [`Plan`]. The errors of all jobs are reported together.
pub struct Planner<'a> {
    project: &'a Project,
    request: Request,
    checker: Option<Checker<'a>>,
}

impl<'a> Planner<'a> {
    /// A planner that holds the jobs against the built-in rules.
    pub fn new(project: &'a Project, request: &Request) -> Self {
        Self {
            project,
            request: request.anchored(),
            checker: Some(Checker::new(project)),
        }
    }

    /// Checks with these rules. An error of a rule of the kind `Run` stops the run.
    #[must_use]
    pub fn with_checks(mut self, checker: Checker<'a>) -> Self {
        self.checker = Some(checker);
        self
    }

    /// Refuses only the jobs that can't be launched.
    #[must_use]
    pub fn without_checks(mut self) -> Self {
        self.checker = None;
        self
    }

    /// Plans the jobs that the request asks for.
    pub fn plan(&self) -> Result<Plan, PlanError> {
        passed(self.plan_for(Purpose::Run, None)?)
    }

    /// Plans these jobs of the project in place of those that the request would choose. They may
    /// have any concurrencies, and there may be none, for a run that is steered.
    pub fn plan_jobs(&self, jobs: Vec<Job>) -> Result<Plan, PlanError> {
        passed(self.plan_for(Purpose::Run, Some(jobs))?)
    }

    /// The points that the request asks for, to be predicted. Any `concs` take the place of each
    /// set-up's own.
    pub fn points(&self, concs: &[u32]) -> Result<Vec<Asked>, PlanError> {
        let (mut points, mut seen) = (Vec::new(), HashSet::new());
        for job in self.plan_for(Purpose::Show, None)?.jobs {
            let setup = job.spec.setup();
            let curve = format!("{} {} {}", setup.name(), setup.workload, label(&setup));
            let wanted = if concs.is_empty() {
                &job.spec.points
            } else {
                concs
            };
            let new = wanted
                .iter()
                .filter(|&&conc| seen.insert((curve.clone(), setup.spec_decoding.clone(), conc)));
            points.extend(new.map(|&conc| Asked {
                setup: setup.clone(),
                conc,
                is_paced: job.spec.work.is_paced(),
            }));
        }
        Ok(points)
    }

    /// Shows what a run in `folder` would start.
    pub fn dry_run(&self, folder: &Path, driving: &Driving) -> Result<DryRun, PlanError> {
        DryRun::of(self.plan_for(Purpose::Show, None)?, folder, driving)
    }

    /// The errors of the checks are left among the plan's warnings.
    fn plan_for(&self, purpose: Purpose, given: Option<Vec<Job>>) -> Result<Plan, PlanError> {
        let (project, request) = (self.project, &self.request);
        let (mut findings, mut notes) = (Findings::new(), Vec::new());
        let cluster = cluster(project, request, &mut findings)?;
        let is_given = given.is_some();
        let rows = match given {
            Some(jobs) => jobs,
            None => select::jobs(project, request, &mut findings, &mut notes)?,
        };
        // Not later: a job that can't be launched stays an error, whatever its rule's level.
        project.apply_levels(&mut findings);
        let mut freezer = Freezer::new(purpose, project, request, &cluster)?;
        if by_runner::is_asked_for(request) {
            freezer.by_runner = by_runner::clusters(project, &rows, &mut findings);
        }
        let specs = freezer.freeze_all(&rows, &mut findings);
        notes.extend(freezer.into_notes());
        if !is_given {
            notes.extend(super::unused::flags(request, &specs));
        }
        findings.sort();
        if findings.has_errors() {
            return Err(findings.into());
        }

        let mut reuse = Reuse::read(&request.reuse)?;
        let forecaster = Forecaster::read(&request.from)?;
        let mut jobs = Vec::new();
        for mut spec in specs {
            spec.given = is_given;
            spec.expected = forecaster.expect(&spec.setup(), &spec.points);
            let mut taken = Vec::new();
            if !request.reuse.is_empty() {
                for decision in reuse.decide(&spec) {
                    notes.push(decision.reason);
                    taken.extend(decision.taken);
                }
            }
            jobs.push(PlannedJob { spec, taken });
        }
        let head = project.tree().at("HEAD").ok();
        let mut plan = Plan {
            request: request.clone(),
            cluster,
            prices: Prices::of_project(project.settings()),
            revision: head.and_then(|head| head.commit().map(str::to_owned)),
            jobs,
            warnings: self.check(&rows, findings),
            notes,
        };
        if !request.from.is_empty() {
            if plan.jobs.iter().all(|job| job.spec.expected.is_empty()) {
                plan.notes.push(format!(
                    "--from has no effect: its results predict none of these jobs{}",
                    forecaster.hint()
                ));
            }
            let warnings = plan.costs().warnings();
            plan.notes.extend(warnings);
        }
        Ok(plan)
    }

    /// Adds what the rules find. Planning shares some rules with them, and such a finding counts once.
    fn check(&self, rows: &[Job], mut findings: Findings) -> Findings {
        if let Some(checker) = &self.checker {
            let checked = checker.run_before(rows);
            findings.retain(|own| {
                !checked
                    .iter()
                    .any(|it| it.rule == own.rule && it.place == own.place)
            });
            findings.extend(checked);
        }
        findings
    }
}

fn passed(plan: Plan) -> Result<Plan, PlanError> {
    match plan.warnings.has_errors() {
        true => Err(PlanError::Checks(plan.warnings)),
        false => Ok(plan),
    }
}

fn cluster(
    project: &Project,
    request: &Request,
    findings: &mut Findings,
) -> Result<Cluster, PlanError> {
    let Some(name) = &request.cluster else {
        return Ok(project.own_cluster().cloned().unwrap_or_default());
    };
    // Each job will bring its own, and this one gives the run its defaults.
    if by_runner::is_asked_for(request) {
        let mut cluster = Cluster::default();
        cluster.scheduler = Scheduler::Slurm;
        return Ok(cluster);
    }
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
