//! Ending everything that a run has started. This needs none of the run's files and writes none.

use std::fs;
use std::path::{self, Path, PathBuf};
use std::time::Duration;

use infersweep_config_model::cluster::Scheduler;
use infersweep_launch::supervise::stop_orphans;

use crate::ExecutorError;
use crate::job::JobDir;
use crate::manifest::Manifest;
use crate::slurm::QueuedJobs;

/// How long an engine that nothing supervises gets to end before it is killed.
const GRACE: Duration = Duration::from_secs(5);

/// The file by which `cancel` asks the driver of `run` to stop.
pub(super) fn cancel_marker(run: &Path) -> PathBuf {
    run.join(".cancel")
}

/// What the Slurm jobs and the local processes of a run are known by.
#[derive(Clone, Debug)]
pub(super) struct RunProcesses {
    /// Their batch scripts and logs are under this folder.
    jobs: PathBuf,
    /// These two are unknown if `run.json` is lost or damaged.
    run_id: Option<String>,
    scheduler: Option<Scheduler>,
}

impl RunProcesses {
    pub fn new(run: &Path, manifest: Option<&Manifest>) -> Self {
        let absolute = run.canonicalize().or_else(|_| path::absolute(run));
        Self {
            jobs: absolute.unwrap_or_else(|_| run.into()).join("jobs"),
            run_id: manifest.map(|manifest| manifest.id.clone()),
            scheduler: manifest.map(|manifest| manifest.cluster.scheduler),
        }
    }

    /// Cancels what is in Slurm's queue, without waiting. [`stop`](Self::stop) reports any failure.
    pub fn cancel_queued(&self) {
        if self.scheduler != Some(Scheduler::Local) {
            let _ = self.queued(&[]).cancel();
        }
    }

    /// Ends all but the Slurm jobs whose attempts have the tags in `except`, and waits until they
    /// are gone. Returns how many jobs or processes that were.
    pub fn stop(&self, except: &[String]) -> Result<usize, ExecutorError> {
        match self.scheduler {
            Some(Scheduler::Local) => Ok(stop_orphans(&self.jobs, GRACE)),
            Some(_) => self.queued(except).stop(),
            None => {
                // There may be no Slurm here at all.
                let queued = self.queued(except).stop().unwrap_or(0);
                let local = self.holds_jobs().then(|| stop_orphans(&self.jobs, GRACE));
                Ok(queued + local.unwrap_or(0))
            }
        }
    }

    /// Whether the folder is a run's or is gone. In any other, a user's own programs may keep logs.
    fn holds_jobs(&self) -> bool {
        fs::read_dir(&self.jobs).map_or(true, |entries| {
            let mut jobs = entries.flatten().map(|entry| JobDir::new(entry.path()));
            jobs.any(|job| job.spec().exists())
        })
    }

    fn queued<'a>(&'a self, except: &'a [String]) -> QueuedJobs<'a> {
        QueuedJobs {
            folder: &self.jobs,
            run_id: self.run_id.as_deref(),
            except,
        }
    }
}
