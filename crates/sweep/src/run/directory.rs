//! Making, opening and updating a run directory.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use infersweep_config_model::cluster::{Cluster, Scheduler};
use infersweep_results::{Prices, Report, collect_run};
use infersweep_source::{ReadError, write_whole};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{JobState, RunError, State};
use crate::executor::Attempt;
use crate::job::{JobDir, JobSpec};
use crate::plan::Frozen;
use crate::store::{self, FORMAT, Lock};
use crate::{Plan, Request, StoreError};

const MANIFEST: &str = "run.json";

/// `run.json`. It is written last, so a directory that has one is whole.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Manifest {
    format: u32,
    /// Tells this run's jobs from those of any other in a queue.
    id: String,
    #[serde(flatten)]
    first: Origin,
    /// Each later planning at another revision or by another release.
    #[serde(default)]
    resumed: Vec<Origin>,
    /// Set if any job is.
    simulated: bool,
    quick: bool,
    inputs: Request,
    pub cluster: Cluster,
    prices: Prices,
    jobs: Vec<String>,
}

/// When and from what a run was planned.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Origin {
    created: Timestamp,
    tool_version: String,
    git_revision: Option<String>,
}

impl Origin {
    fn of(plan: &Plan) -> Self {
        Self {
            created: Timestamp::now(),
            tool_version: env!("CARGO_PKG_VERSION").to_owned(),
            git_revision: plan.revision.clone(),
        }
    }

    fn describe(&self) -> String {
        let revision = self.git_revision.as_deref().unwrap_or("no commit");
        format!("infersweep {} at {revision:.12}", self.tool_version)
    }
}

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
        store::write(&self.dir.state(), &self.state)
    }
}

/// What a run directory holds, read without taking it over.
#[derive(Debug)]
pub(super) struct Contents {
    pub path: PathBuf,
    pub manifest: Manifest,
    pub jobs: Vec<Stored>,
    /// The folders of its jobs that were deleted. Planning again brings them back.
    lost: Vec<PathBuf>,
}

impl Contents {
    pub fn read(folder: &Path) -> Result<Self, RunError> {
        let manifest: Manifest = match store::read_versioned(&folder.join(MANIFEST)) {
            Err(StoreError::Read(ReadError::Missing(_))) => Err(RunError::NotARun(folder.into()))?,
            other => other?,
        };
        let path = fs::canonicalize(folder).map_err(StoreError::io(folder))?;
        let (mut jobs, mut lost) = (Vec::new(), Vec::new());
        for name in &manifest.jobs {
            // Only the last part, so that no edit of run.json leads out of the directory.
            let dir = job_dir(&path, Path::new(name).file_name().unwrap_or("job".as_ref()));
            if !dir.spec().exists() {
                lost.push(dir.path().to_owned());
                continue;
            }
            let damaged = |cause| match cause {
                StoreError::Damaged { path, cause } => RunError::DamagedJob { path, cause },
                other => other.into(),
            };
            let spec = store::read_versioned(&dir.spec()).map_err(damaged)?;
            let state = JobState::read(&dir).map_err(damaged)?;
            jobs.push(Stored { spec, dir, state });
        }
        Ok(Self {
            path,
            manifest,
            jobs,
            lost,
        })
    }

    /// Without this, a run that has lost a job would pass for complete.
    pub fn require_whole(&self) -> Result<(), RunError> {
        let lost = self.lost.first().cloned();
        lost.map_or(Ok(()), |job| Err(RunError::LostJob(job)))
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
        }
    }

    /// Writes `agg_bmk.json`, `agg_eval_all.json` and `report.html` from what there is.
    pub fn collect(&self) -> Result<Report, RunError> {
        let planned = |job: &Stored| {
            job.spec
                .planned(job.state.state.failure().map(|f| f.to_string()))
        };
        let mut plan = infersweep_results::Plan::new(self.jobs.iter().map(planned).collect());
        plan.prices = self.manifest.prices.clone();
        Ok(collect_run(&self.path, &plan)?)
    }
}

fn job_dir(run: &Path, name: impl AsRef<Path>) -> JobDir {
    JobDir::new(run.join("jobs").join(name))
}

/// A run directory that this process alone may drive.
#[derive(Debug)]
pub struct Run {
    pub(super) contents: Contents,
    _lock: Lock,
}

impl Run {
    /// A folder under `parent` that is named for the time and does not exist yet.
    pub fn fresh_folder(parent: &Path) -> PathBuf {
        let time = Timestamp::now().strftime("%Y%m%d-%H%M%S").to_string();
        let (mut folder, mut count) = (parent.join(&time), 1);
        while folder.exists() {
            count += 1;
            folder = parent.join(format!("{time}-{count}"));
        }
        folder
    }

    /// Whether `folder` holds a run.
    pub fn is_in(folder: &Path) -> bool {
        folder.join(MANIFEST).exists()
    }

    /// Writes the jobs of `plan` into `folder`, which must not hold a run.
    pub fn create(folder: impl AsRef<Path>, plan: Plan) -> Result<Self, RunError> {
        let folder = folder.as_ref();
        if folder.is_file() {
            return Err(RunError::NotAFolder(folder.into()));
        }
        fs::create_dir_all(folder).map_err(StoreError::io(folder))?;
        let lock = lock(folder)?;
        if Self::is_in(folder) {
            return Err(RunError::Exists(folder.display().to_string()));
        }
        let outputs = [
            "agg_bmk.json",
            "agg_eval_all.json",
            "report.html",
            "plan.json",
        ];
        if let Some(file) = outputs
            .iter()
            .map(|name| folder.join(name))
            .find(|file| file.exists())
        {
            return Err(RunError::InTheWay(file));
        }
        let first = Origin::of(&plan);
        let id = format!(
            "{:x}{:x}",
            first.created.as_microsecond(),
            std::process::id()
        );
        write_plan(folder, plan, id, first, Vec::new())?;
        Ok(Self {
            contents: Contents::read(folder)?,
            _lock: lock,
        })
    }

    /// Takes up an existing run.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self, RunError> {
        let folder = folder.as_ref();
        if !Self::is_in(folder) {
            return Err(RunError::NotARun(folder.into()));
        }
        let lock = lock(folder)?;
        Ok(Self {
            contents: Contents::read(folder)?,
            _lock: lock,
        })
    }

    /// The directory.
    pub fn path(&self) -> &Path {
        &self.contents.path
    }

    /// What it was asked to run.
    pub fn request(&self) -> &Request {
        &self.contents.manifest.inputs
    }

    /// Puts a new plan of the same request in place of the old. Jobs whose inputs are the same keep
    /// their results, and the others move to `superseded/`. Returns what a user should be warned of.
    pub fn update(
        &mut self,
        plan: Plan,
        driving: &crate::Driving,
    ) -> Result<Vec<String>, RunError> {
        // Such as after a checkout of another branch, whose changelog asks for something else.
        let old: BTreeSet<_> = self
            .contents
            .jobs
            .iter()
            .map(|job| &job.spec.job.config)
            .collect();
        let new: BTreeSet<_> = plan.jobs().map(|job| &job.config).collect();
        if let Some(&other) = new
            .difference(&old)
            .next()
            .filter(|_| !old.is_empty() && plan.request.base_ref.is_some())
            .or(old.difference(&new).next())
        {
            return Err(RunError::OtherConfigs(other.clone()));
        }
        let ids: HashMap<_, _> = plan
            .jobs
            .iter()
            .map(|j| (&j.spec.name, &j.spec.id))
            .collect();
        let live = super::status::look(&self.contents, driving)?;
        let mut changed = Vec::new();
        for (job, live) in self.contents.jobs.iter().zip(live) {
            if ids.get(&job.spec.name) != Some(&&job.spec.id) {
                if live.state.is_in_flight() {
                    return Err(RunError::ChangedInFlight(job.spec.name.clone()));
                }
                changed.push(job.spec.name.clone());
            }
        }
        let Contents { path, manifest, .. } = &self.contents;
        // First forget them, so that a kill in between leaves a run that still opens.
        let mut kept = manifest.clone();
        kept.jobs.retain(|name| !changed.contains(name));
        store::write(&path.join(MANIFEST), &kept)?;
        for name in &changed {
            set_aside(path, name)?;
        }
        let moved = |name| {
            format!(
                "{name}: its inputs have changed, so it is measured again; the old results are in superseded/"
            )
        };
        let mut warnings: Vec<_> = changed.iter().map(moved).collect();
        let (then, now) = (
            kept.resumed.last().unwrap_or(&kept.first).describe(),
            Origin::of(&plan),
        );
        if then != now.describe() {
            warnings.push(format!("the run was planned by {then}, and goes on with {}; a change of weights, images or scripts is not noticed", now.describe()));
            kept.resumed.push(now);
        }
        write_plan(path, plan, kept.id, kept.first, kept.resumed)?;
        self.contents = Contents::read(path)?;
        Ok(warnings)
    }
}

/// `status` holds the lock for an instant, so one refusal is not final.
fn lock(folder: &Path) -> Result<Lock, RunError> {
    for _ in 0..10 {
        if let Some(lock) = Lock::try_take(folder)? {
            return Ok(lock);
        }
        thread::sleep(Duration::from_millis(20));
    }
    Err(RunError::Busy(folder.display().to_string()))
}

fn set_aside(run: &Path, name: &str) -> Result<(), StoreError> {
    let attic = Run::fresh_folder(&run.join("superseded").join(name));
    fs::create_dir_all(&attic).map_err(StoreError::io(&attic))?;
    fs::rename(job_dir(run, name).path(), &attic).map_err(StoreError::io(&attic))
}

fn write_plan(
    run: &Path,
    plan: Plan,
    id: String,
    first: Origin,
    resumed: Vec<Origin>,
) -> Result<(), StoreError> {
    for Frozen { spec, recipe } in &plan.jobs {
        let dir = job_dir(run, &spec.name);
        let old = store::read::<JobSpec>(&dir.spec()).ok();
        if old.as_ref() == Some(spec) {
            continue;
        }
        // Whatever is in the folder was measured with other inputs.
        if dir.path().exists() && old.is_none_or(|old| old.id != spec.id) {
            set_aside(run, &spec.name)?;
        }
        if let Some(recipe) = recipe {
            write_whole(dir.recipe(), recipe)?;
        }
        store::write(&dir.spec(), spec)?;
    }
    let manifest = Manifest {
        format: FORMAT,
        id,
        first,
        resumed,
        simulated: plan.jobs.iter().any(|job| job.spec.has_no_real_engine()),
        quick: plan.request.quick,
        inputs: plan.request,
        cluster: plan.cluster,
        prices: plan.prices,
        jobs: plan.jobs.into_iter().map(|job| job.spec.name).collect(),
    };
    store::write(&run.join(MANIFEST), &manifest)
}
