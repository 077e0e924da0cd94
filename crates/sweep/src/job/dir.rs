//! The files of `jobs/<name>/`.

use std::fs;
use std::path::{Path, PathBuf};

/// A job's folder. The driver writes `job.json`, `recipe.yaml` and `state.json`; the job the rest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct JobDir(PathBuf);

impl JobDir {
    /// `path` is absolute.
    pub fn new(path: PathBuf) -> Self {
        Self(path)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn spec(&self) -> PathBuf {
        self.0.join("job.json")
    }

    pub fn recipe(&self) -> PathBuf {
        self.0.join("recipe.yaml")
    }

    pub fn batch_script(&self) -> PathBuf {
        self.0.join("job.sbatch")
    }

    pub fn state(&self) -> PathBuf {
        self.0.join("state.json")
    }

    pub fn progress(&self) -> PathBuf {
        self.0.join("progress.json")
    }

    pub fn outcome(&self) -> PathBuf {
        self.0.join("outcome.json")
    }

    /// The logs of the latest attempt.
    pub fn logs(&self) -> PathBuf {
        self.0.join("logs")
    }

    pub fn log(&self, process: &str) -> PathBuf {
        self.logs().join(format!("{process}.log"))
    }

    /// The output of the batch script.
    pub fn batch_log(&self) -> PathBuf {
        self.logs().join("job.log")
    }

    pub fn raw_result(&self, stem: &str) -> PathBuf {
        self.0.join(format!("{stem}.json"))
    }

    /// A point is finished once this exists.
    pub fn record(&self, stem: &str) -> PathBuf {
        self.0.join(format!("agg_{stem}.json"))
    }

    pub fn eval(&self, concurrency: u32) -> PathBuf {
        self.0.join(format!("eval-conc{concurrency}"))
    }

    /// Gives attempt `number` an empty log folder, and keeps the logs of the one before.
    pub fn rotate_logs(&self, number: u32) -> std::io::Result<()> {
        let (logs, earlier) = (
            self.logs(),
            format!("logs-attempt{}", number.saturating_sub(1)),
        );
        if fs::remove_dir(&logs).is_err() && logs.exists() && !self.0.join(&earlier).exists() {
            fs::rename(&logs, self.0.join(earlier))?;
        }
        fs::create_dir_all(logs)
    }
}
