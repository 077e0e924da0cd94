//! What a run directory holds.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use infersweep_config_model::cluster::Scheduler;
use infersweep_results::{Report, collect_run};
use infersweep_slurm::LiveJob;
use jiff::Timestamp;

use super::RunError;
use crate::earlier::EarlierJob;
use crate::executor::Attempt;
use crate::job::{Heartbeat, JobDir, JobSpec, JobState, Outcome, TypedSecrets};
use crate::manifest::Manifest;
use crate::plan::{Names, PlannedJob};
use crate::slurm::original_of;
use crate::{State, StoreError, store};

/// A job of a run directory.
#[derive(Debug)]
pub(super) struct Stored {
    pub spec: JobSpec,
    pub dir: JobDir,
    pub state: JobState,
}

impl Stored {
    pub fn set(&mut self, state: State) -> Result<(), StoreError> {
        self.state.state = state;
        self.save()
    }

    pub fn save(&self) -> Result<(), StoreError> {
        store::write(&self.dir.state(), &self.state)
    }

    /// How its latest attempt ended, if that has said.
    pub fn outcome(&self) -> Result<Option<Outcome>, StoreError> {
        let outcome = store::read_if_exists::<Outcome>(&self.dir.outcome())?;
        Ok(outcome.filter(|outcome| outcome.attempt == self.state.attempts))
    }

    pub fn heartbeat(&self) -> Option<Heartbeat> {
        let beat = store::read::<Heartbeat>(&self.dir.progress()).ok();
        beat.filter(|beat| beat.attempt == self.state.attempts)
    }
}

/// What a run directory holds, read without taking it over.
#[derive(Debug)]
pub(super) struct Contents {
    pub path: PathBuf,
    pub manifest: Manifest,
    pub jobs: Vec<Stored>,
    /// The folders of its jobs that were deleted. Planning again brings them back.
    pub lost: Vec<PathBuf>,
    /// Known only if this process has planned the run.
    pub secrets: TypedSecrets,
}

impl Contents {
    pub fn read(folder: &Path) -> Result<Self, RunError> {
        let manifest = Manifest::read(folder)?.ok_or_else(|| RunError::NotARun(folder.into()))?;
        let path = fs::canonicalize(folder).map_err(StoreError::io(folder))?;
        let (mut jobs, mut lost) = (Vec::new(), Vec::new());
        for name in &manifest.jobs {
            let dir = JobDir::in_run(&path, name);
            if !dir.spec().exists() {
                lost.push(dir.path().to_owned());
                continue;
            }
            let damaged = |cause| match cause {
                StoreError::Damaged { path, cause } => RunError::DamagedJob { path, cause },
                other => other.into(),
            };
            let spec = JobSpec::read(&dir).map_err(damaged)?;
            let state = JobState::read(&dir).map_err(damaged)?;
            jobs.push(Stored { spec, dir, state });
        }
        Ok(Self {
            path,
            manifest,
            jobs,
            lost,
            secrets: TypedSecrets::default(),
        })
    }

    /// Without this, a run that has lost a job would pass for complete.
    pub fn require_whole(&self) -> Result<(), RunError> {
        let lost = self.lost.first().cloned();
        lost.map_or(Ok(()), |job| Err(RunError::LostJob(job)))
    }

    /// Without this, a copy of a run would adopt or cancel the Slurm jobs of the original.
    pub fn require_own_jobs(&self) -> Result<(), RunError> {
        if self.is_local() || !self.jobs.iter().any(|job| job.state.state.is_in_flight()) {
            return Ok(());
        }
        let is_known = |live: &LiveJob| {
            self.jobs.iter().enumerate().any(|(index, job)| {
                let may_be_it = match &job.state.state {
                    State::Submitted { ticket } => ticket.0 == live.id.to_string(),
                    state => *state == State::Submitting,
                };
                may_be_it && live.name.ends_with(&self.attempt(index).tag)
            })
        };
        original_of(&self.path, is_known).map_or(Ok(()), |it| Err(RunError::CopyOf(it)))
    }

    pub fn is_local(&self) -> bool {
        self.manifest.cluster.scheduler == Scheduler::Local
    }

    /// The latest attempt of a job.
    pub fn attempt(&self, job: usize) -> Attempt<'_> {
        let Stored { spec, dir, state } = &self.jobs[job];
        let tag = format!("{}-{:.12}-{}", self.manifest.id, spec.id, state.attempts);
        Attempt {
            spec,
            dir,
            number: state.attempts,
            tag,
            secrets: &self.secrets,
        }
    }

    /// The job whose start serves `job`, if that is another and still in flight.
    pub fn host_of(&self, job: usize) -> Option<usize> {
        let host = self.jobs[job].state.host.as_ref();
        let host = host.filter(|_| self.jobs[job].state.state == State::Submitting)?;
        let is_host = |it: &Stored| it.spec.name == *host && it.state.state.is_in_flight();
        self.jobs.iter().position(is_host)
    }

    /// The jobs that the start of `host` has yet to end: `host` itself, and then its guests.
    pub fn served_by(&self, host: usize) -> Vec<usize> {
        let name = Some(&self.jobs[host].spec.name);
        let is_guest = |job: &usize| {
            let state = &self.jobs[*job].state;
            state.state == State::Submitting && state.host.as_ref() == name
        };
        [host]
            .into_iter()
            .chain((0..self.jobs.len()).filter(is_guest))
            .collect()
    }

    /// The name of the job that the start of `host` was serving at `beat`.
    pub fn served_at<'a>(&'a self, host: usize, beat: Option<&'a Heartbeat>) -> &'a str {
        let guest = beat.and_then(|beat| beat.guest.as_ref());
        guest.unwrap_or(&self.jobs[host].spec.name)
    }

    /// How long the latest attempt at `job` has held its GPUs.
    pub fn elapsed(&self, job: usize) -> Duration {
        let host = self.host_of(job).unwrap_or(job);
        let beat = self.jobs[host].heartbeat();
        match self.jobs[job].outcome() {
            Ok(Some(outcome)) => outcome.elapsed,
            _ if self.served_at(host, beat.as_ref()) != self.jobs[job].spec.name => Duration::ZERO,
            _ => beat.map_or(Duration::ZERO, |beat| beat.elapsed),
        }
    }

    /// How long all attempts at `job` have held its GPUs.
    pub fn spent(&self, job: usize) -> Duration {
        match &self.jobs[job].state {
            state if state.state.is_in_flight() => state.spent + self.elapsed(job),
            state => state.spent,
        }
    }

    /// The same, times the number of those GPUs.
    pub fn gpu_time(&self, job: usize) -> Duration {
        self.spent(job)
            .saturating_mul(self.jobs[job].spec.deployment.total_gpus())
    }

    /// Adds jobs to the run, and returns where they are.
    pub fn append(&mut self, jobs: Vec<PlannedJob>) -> Result<Range<usize>, StoreError> {
        let first = self.jobs.len();
        let mut names = Names::without(self.manifest.jobs.iter().cloned());
        for mut job in jobs {
            job.spec.rename(names.give(&job.spec));
            let dir = write_job(&self.path, &job)?;
            self.manifest.jobs.push(job.spec.name.clone());
            self.manifest.simulated |= job.spec.has_no_real_engine();
            let (spec, state) = (job.spec, JobState::default());
            self.jobs.push(Stored { spec, dir, state });
        }
        self.manifest.write(&self.path)?;
        Ok(first..self.jobs.len())
    }

    /// Writes `agg_bmk.json`, `agg_eval_all.json` and `report.html` from what there is.
    pub fn collect(&self) -> Result<Report, RunError> {
        let planned = |job: &Stored| {
            job.spec
                .planned(&job.dir, job.state.state.failure().map(|f| f.to_string()))
        };
        let mut plan = infersweep_results::Plan::new(self.jobs.iter().map(planned).collect());
        plan.prices = self.manifest.prices.clone();
        plan.slo = self.manifest.slo.clone();
        Ok(collect_run(&self.path, &plan)?)
    }
}

/// A folder under `parent` that is named for the time and does not exist yet.
pub(super) fn fresh_folder(parent: &Path) -> PathBuf {
    let time = Timestamp::now().strftime("%Y%m%d-%H%M%S").to_string();
    let (mut folder, mut count) = (parent.join(&time), 1);
    while folder.exists() {
        count += 1;
        folder = parent.join(format!("{time}-{count}"));
    }
    folder
}

/// Moves files or folders of the job `name` to a new folder under `superseded/`, and returns that.
pub(super) fn supersede(run: &Path, name: &str, paths: &[PathBuf]) -> Result<PathBuf, StoreError> {
    let folder = fresh_folder(&run.join("superseded").join(name));
    fs::create_dir_all(&folder).map_err(StoreError::io(&folder))?;
    for path in paths {
        let target = folder.join(path.file_name().unwrap_or_default());
        fs::rename(path, &target).map_err(StoreError::io(path))?;
    }
    Ok(folder)
}

/// Moves a job's whole folder under `superseded/`, and returns where it is then.
pub(super) fn supersede_job(run: &Path, name: &str) -> Result<JobDir, StoreError> {
    let folder = supersede(run, name, &[])?;
    fs::rename(JobDir::in_run(run, name).path(), &folder).map_err(StoreError::io(&folder))?;
    Ok(JobDir::new(folder))
}

/// The jobs under `superseded/` that can be read, the latest first.
pub(super) fn superseded_jobs(run: &Path) -> Vec<EarlierJob> {
    let inside = |folder: PathBuf| {
        fs::read_dir(folder)
            .into_iter()
            .flatten()
            .flatten()
            .map(|it| it.path())
    };
    let mut folders: Vec<_> = inside(run.join("superseded")).flat_map(inside).collect();
    folders.sort_by(|a, b| b.file_name().cmp(&a.file_name()));
    let read = |dir: JobDir| Some(EarlierJob::new(JobSpec::read(&dir).ok()?, dir));
    let jobs = folders.into_iter().map(JobDir::new).filter_map(read);
    // Without digests, nothing shows that its variables and files are what they are now.
    jobs.filter(|job| job.spec.observed.identity_version > 0)
        .collect()
}

/// Makes the folder of a new job. Whatever stands in its place was measured with other inputs.
pub(super) fn write_job(run: &Path, job: &PlannedJob) -> Result<JobDir, StoreError> {
    let dir = JobDir::in_run(run, &job.spec.name);
    if dir.path().exists() {
        supersede_job(run, &job.spec.name)?;
    }
    job.spec.write(&dir)?;
    job.taken
        .iter()
        .try_for_each(|taken| taken.copy_to(&job.spec, &dir))?;
    Ok(dir)
}
