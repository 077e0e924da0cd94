//! The files of `jobs/<name>/`.

use std::fs;
use std::path::{Path, PathBuf};

use infersweep_eval::Folder;
use infersweep_results::{Record, Reused};
use jiff::Timestamp;

use crate::store;

/// A job's folder. The driver writes `job.json`, `recipe.yaml` and `state.json`; the job the rest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct JobDir {
    path: PathBuf,
    logs: PathBuf,
}

/// A record, and the file that holds it.
#[derive(Clone, Debug)]
pub(crate) struct StoredRecord {
    pub path: PathBuf,
    pub record: Record,
}

impl JobDir {
    /// `path` is absolute.
    pub fn new(path: PathBuf) -> Self {
        let logs = path.join("logs");
        Self { path, logs }
    }

    /// The folder of a job of `run`. Only the last part of `name` counts, so that no edit of a
    /// file leads out of the directory.
    pub fn in_run(run: &Path, name: &str) -> Self {
        let name = Path::new(name).file_name().unwrap_or("job".as_ref());
        Self::new(run.join("jobs").join(name))
    }

    /// The folder of another job of the same run.
    pub fn sibling(&self, name: &str) -> Self {
        Self::in_run(self.path.ancestors().nth(2).unwrap_or(&self.path), name)
    }

    /// The same job, served by engines whose logs are in `logs`.
    pub fn with_logs(&self, logs: &Path) -> Self {
        Self {
            path: self.path.clone(),
            logs: logs.to_owned(),
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn spec(&self) -> PathBuf {
        self.path.join("job.json")
    }

    pub fn recipe(&self) -> PathBuf {
        self.path.join("recipe.yaml")
    }

    pub fn batch_script(&self) -> PathBuf {
        self.path.join("job.sbatch")
    }

    pub fn state(&self) -> PathBuf {
        self.path.join("state.json")
    }

    pub fn progress(&self) -> PathBuf {
        self.path.join("progress.json")
    }

    pub fn outcome(&self) -> PathBuf {
        self.path.join("outcome.json")
    }

    /// The logs of the latest attempt.
    pub fn logs(&self) -> PathBuf {
        self.logs.clone()
    }

    pub fn log(&self, process: &str) -> PathBuf {
        self.logs().join(format!("{process}.log"))
    }

    /// The output of the batch script.
    pub fn batch_log(&self) -> PathBuf {
        self.logs().join("job.log")
    }

    pub fn raw_result(&self, stem: &str) -> PathBuf {
        self.path.join(format!("{stem}.json"))
    }

    /// Holds the record of a probe, where no report looks for one.
    pub fn probe(&self) -> PathBuf {
        self.path.join("probe")
    }

    fn entries(&self) -> impl Iterator<Item = PathBuf> {
        let folders = [self.path.clone(), self.probe()].into_iter();
        let entries = folders.flat_map(fs::read_dir).flatten().flatten();
        entries.map(|entry| entry.path())
    }

    fn record_files(&self) -> impl Iterator<Item = PathBuf> {
        self.entries().filter(|path| is_json_named(path, "agg_"))
    }

    /// The records that can be read, by concurrency. A point is finished once it has one. They are
    /// not looked up by name, since a name holds a fingerprint that changes with InferenceX.
    pub fn records(&self) -> Vec<StoredRecord> {
        let read = |path: PathBuf| {
            let record = Record::read(&path).ok()?;
            Some(StoredRecord { path, record })
        };
        let mut records: Vec<_> = self.record_files().filter_map(read).collect();
        records.sort_by_key(|stored| stored.record.point().conc);
        records
    }

    /// Clears the way for the records that replace them, which may have other names.
    pub fn set_damaged_records_aside(&self) {
        for path in self
            .record_files()
            .filter(|path| Record::read(path).is_err())
        {
            let _ = fs::rename(&path, path.with_added_extension("damaged"));
        }
    }

    /// The files and folders that hold the results at one concurrency.
    pub fn results_at(&self, conc: u32) -> Vec<PathBuf> {
        let (inside, end) = (format!("_conc{conc}_"), format!("-conc{conc}"));
        let is_result = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            name.contains(&inside) || name.ends_with(&end)
        };
        self.entries().filter(is_result).collect()
    }

    /// Exists if an earlier run scored the eval, and says which.
    pub fn eval_origin_file(&self, concurrency: u32) -> PathBuf {
        self.eval(concurrency).join("reused.json")
    }

    pub fn eval_origin(&self, concurrency: u32) -> Option<Reused> {
        store::read(&self.eval_origin_file(concurrency)).ok()
    }

    /// When the eval was scored.
    pub fn eval_date(&self, concurrency: u32) -> Option<Timestamp> {
        match self.eval_origin(concurrency) {
            Some(origin) => origin.date,
            None => modified(Folder::at(&self.eval(concurrency)).results().first()?),
        }
    }

    pub fn eval(&self, concurrency: u32) -> PathBuf {
        self.path.join(format!("eval-conc{concurrency}"))
    }

    /// Gives attempt `number` an empty log folder, and keeps the logs of the one before.
    pub fn rotate_logs(&self, number: u32) -> std::io::Result<()> {
        let (logs, earlier) = (
            self.logs(),
            format!("logs-attempt{}", number.saturating_sub(1)),
        );
        if fs::remove_dir(&logs).is_err() && logs.exists() && !self.path.join(&earlier).exists() {
            fs::rename(&logs, self.path.join(earlier))?;
        }
        fs::create_dir_all(logs)
    }
}

/// Whether `path` is a JSON file whose name begins with `start`.
pub(super) fn is_json_named(path: &Path, start: &str) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with(start) && name.ends_with(".json")
}

/// When a file was last written.
pub(crate) fn modified(file: &Path) -> Option<Timestamp> {
    fs::metadata(file).ok()?.modified().ok()?.try_into().ok()
}
