//! Calls to `sbatch`, `squeue`, `sacct`, `sinfo`, `scontrol` and `scancel`.

use std::ffi::OsStr;
use std::fmt;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::job::{LIVE_FIELDS, SACCT_FIELDS, SQUEUE_FIELDS, shown_value};
use crate::{BatchScript, Error, JobId, JobStatus, LiveJob, Partition, Step, call, partition};

/// A way to a Slurm cluster: the one that `sinfo` shows in this environment.
#[derive(Clone)]
pub struct Slurm {
    timeout: Duration,
    programs: Option<PathBuf>,
    variables: Vec<(String, String)>,
}

/// Leaves out the variables, which may be secrets.
impl fmt::Debug for Slurm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Slurm")
            .field("timeout", &self.timeout)
            .field("programs", &self.programs)
            .finish_non_exhaustive()
    }
}

impl Default for Slurm {
    fn default() -> Self {
        Self::new()
    }
}

impl Slurm {
    /// Uses the clients on `PATH`, and gives each call a minute.
    pub fn new() -> Self {
        Self {
            timeout: Duration::from_secs(60),
            programs: None,
            variables: Vec::new(),
        }
    }

    /// Gives each call this long.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Takes the clients from `folder` and not from `PATH`.
    #[must_use]
    pub fn programs_in(self, folder: impl Into<PathBuf>) -> Self {
        Self {
            programs: Some(folder.into()),
            ..self
        }
    }

    /// Adds a variable to the environment that submitted jobs inherit.
    #[must_use]
    pub fn variable(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.to_owned(), value.to_owned()));
        self
    }

    /// Writes `script` to `path` and submits it.
    pub fn submit(&self, script: &BatchScript, path: &Path) -> Result<JobId, Error> {
        let output = call::run("sbatch", self.sbatch(script, path)?, self.timeout)?;
        submitted_id(&output).ok_or_else(|| unreadable("sbatch", &output))
    }

    /// Like [`submit`](Self::submit), but returns the earlier job if a call with the same
    /// `receipt` got as far as Slurm, even if its process was killed on the way.
    ///
    /// `sbatch` itself writes the id into the receipt and holds a lock on it while it lives. If
    /// it is killed too, the job is found by its name, so no other job may have that name.
    pub fn submit_once(
        &self,
        script: &BatchScript,
        path: &Path,
        receipt: &Path,
    ) -> Result<JobId, Error> {
        let tried = receipt.exists();
        let file = self.lock(receipt)?;
        if tried && let Some(id) = self.recover(script.name(), &file, receipt)? {
            return Ok(id);
        }
        let mut sbatch = self.sbatch(script, path)?;
        sbatch.stdout(file.try_clone().map_err(file_error(receipt))?);
        call::run("sbatch", sbatch, self.timeout)?;
        let output = fs::read_to_string(receipt).map_err(file_error(receipt))?;
        submitted_id(&output).ok_or_else(|| unreadable("sbatch", &output))
    }

    /// The job that [`submit_once`](Self::submit_once) made under `name` and `receipt`, if any.
    pub fn submitted(&self, name: &str, receipt: &Path) -> Result<Option<JobId>, Error> {
        if !receipt.exists() {
            return Ok(None);
        }
        self.recover(name, &self.lock(receipt)?, receipt)
    }

    /// Asks the controller whether it would accept `script`, without submitting it.
    pub fn test(&self, script: &BatchScript) -> Result<(), Error> {
        let test = ["--test-only", "--wrap=true"].map(str::to_owned);
        self.call("sbatch", script.options().arguments().chain(test))
            .map(drop)
    }

    /// The status of each of `ids` that Slurm still knows, from one call to `squeue`.
    ///
    /// The controller forgets a job some minutes after its end. Those jobs are looked up in one
    /// call to `sacct`, and are left out if the cluster keeps no accounts or they are out of reach.
    /// A job is left out only if the controller has said that it does not know it.
    pub fn jobs(&self, ids: &[JobId]) -> Result<Vec<JobStatus>, Error> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let (mut jobs, all_are_forgotten) = match self.squeue(&format!("--jobs={}", join(ids))) {
            Err(error) if error.is_unknown_job() => (Vec::new(), true),
            listed => (listed?, false),
        };
        let missing = |jobs: &[JobStatus]| -> Vec<JobId> {
            let is_missing = |id: &JobId| jobs.iter().all(|job| job.id != *id);
            ids.iter().copied().filter(is_missing).collect()
        };
        let forgotten = missing(&jobs);
        if !forgotten.is_empty() {
            let past = self.sacct(&[&format!("--jobs={}", join(&forgotten))])?;
            // The accounts can hold a job as running for ever, if the controller lost it.
            jobs.extend(past.into_iter().filter(|job| job.state.is_final()));
        }
        // Sites wrap `squeue` in caches, which may lack a job that runs.
        for id in missing(&jobs).into_iter().filter(|_| !all_are_forgotten) {
            match self.show("job", &id.to_string()) {
                Ok(shown) => {
                    let status = JobStatus::from_shown(&shown);
                    jobs.push(status.ok_or_else(|| unreadable("scontrol", &shown))?);
                }
                // With `scontrol` closed to users, the word of `squeue` has to do.
                Err(error) if !error.is_transient() => {}
                Err(error) => return Err(error),
            }
        }
        Ok(jobs)
    }

    /// The jobs called `name` that are in the queue, or in the accounts of the last week.
    pub fn jobs_named(&self, name: &str) -> Result<Vec<JobStatus>, Error> {
        let filter = format!("--name={name}");
        let jobs = self.squeue(&filter)?;
        if jobs.is_empty() {
            self.sacct(&[&filter, "--starttime=now-7days"])
        } else {
            Ok(jobs)
        }
    }

    /// The user's jobs that wait, run or still have processes.
    pub fn live_jobs(&self) -> Result<Vec<LiveJob>, Error> {
        let output = self.call("squeue", ["--noheader", "--all", "--me", LIVE_FIELDS])?;
        // The user's other jobs may be arrays, whose ids are no numbers.
        Ok(output.lines().filter_map(LiveJob::parse).collect())
    }

    /// The `NodeAddr` of a node: the name or address at which Slurm reaches it.
    pub fn node_address(&self, node: &str) -> Result<Option<String>, Error> {
        let shown = self.show("node", node)?;
        Ok(shown_value(&shown, "NodeAddr").map(str::to_owned))
    }

    /// Cancels `ids`. Jobs that are already over are no error.
    pub fn cancel(&self, ids: &[JobId]) -> Result<(), Error> {
        if ids.is_empty() {
            return Ok(());
        }
        let ids = ids.iter().map(JobId::to_string);
        self.call("scancel", ["--quiet".to_owned()].into_iter().chain(ids))
            .map(drop)
    }

    /// Runs a short step in the allocation of this process, and returns its output.
    pub fn run(&self, step: &Step) -> Result<String, Error> {
        let mut srun = Command::new(self.program("srun"));
        srun.args(step.command()?.get_args()).stdout(Stdio::piped());
        call::run("srun", srun, self.timeout)
    }

    /// Whether `srun` knows `--NAME`. Plug-ins such as pyxis add options.
    pub fn has_step_option(&self, name: &str) -> Result<bool, Error> {
        Ok(self
            .call("srun", ["--help"])?
            .contains(&format!("--{name}")))
    }

    /// Every partition, hidden ones included, with its nodes.
    pub fn partitions(&self) -> Result<Vec<Partition>, Error> {
        let output = self.call(
            "sinfo",
            ["--noheader", "--all", "--Node", partition::SINFO_FIELDS],
        )?;
        partition::parse(&output).map_err(|line| unreadable("sinfo", line))
    }

    fn program(&self, name: &str) -> PathBuf {
        self.programs.clone().unwrap_or_default().join(name)
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.program(program));
        command.stdout(Stdio::piped());
        for (name, _) in std::env::vars_os() {
            if name.to_str().is_some_and(changes_the_call) {
                command.env_remove(name);
            }
        }
        command
    }

    /// Runs a client to its end, and returns its output.
    fn call(
        &self,
        program: &'static str,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Result<String, Error> {
        let mut command = self.command(program);
        command.args(arguments);
        call::run(program, command, self.timeout)
    }

    fn sbatch(&self, script: &BatchScript, path: &Path) -> Result<Command, Error> {
        fs::write(path, script.to_string()).map_err(file_error(path))?;
        let mut sbatch = self.command("sbatch");
        // SBATCH_* variables override a script's directives, and only flags override those.
        sbatch
            .envs(self.variables.iter().cloned())
            .arg("--parsable")
            .args(script.options().arguments())
            .arg("--")
            .arg(path);
        Ok(sbatch)
    }

    fn squeue(&self, filter: &str) -> Result<Vec<JobStatus>, Error> {
        let arguments = ["--noheader", "--all", "--states=all", SQUEUE_FIELDS, filter];
        statuses("squeue", &self.call("squeue", arguments)?)
    }

    fn show(&self, kind: &str, name: &str) -> Result<String, Error> {
        self.call("scontrol", ["--all", "--oneliner", "show", kind, name])
    }

    fn sacct(&self, filters: &[&str]) -> Result<Vec<JobStatus>, Error> {
        let format = ["--noheader", "--allocations", "--parsable2", SACCT_FIELDS];
        match self.call("sacct", [&format[..], filters].concat()) {
            Ok(output) => statuses("sacct", &output),
            // Accounting is off, down or closed to users. The controller works on without it.
            Err(_) => Ok(Vec::new()),
        }
    }

    /// Opens `receipt` once no earlier `sbatch` holds it any more.
    fn lock(&self, receipt: &Path) -> Result<File, Error> {
        let file = File::options()
            .create(true)
            .append(true)
            .open(receipt)
            .map_err(file_error(receipt))?;
        let deadline = Instant::now() + self.timeout;
        // Any other error means a file system without locks, where the name has to do.
        while let Err(TryLockError::WouldBlock) = file.try_lock() {
            if Instant::now() > deadline {
                return Err(Error::Timeout {
                    program: "sbatch",
                    limit: self.timeout,
                });
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(file)
    }

    fn recover(&self, name: &str, mut file: &File, receipt: &Path) -> Result<Option<JobId>, Error> {
        let written = fs::read_to_string(receipt).map_err(file_error(receipt))?;
        if let Some(id) = submitted_id(&written) {
            return Ok(Some(id));
        }
        // Slurm keeps a submission that it refused as a failed job that never had a node.
        let accepted =
            |job: &JobStatus| job.state != crate::JobState::Failed || !job.nodes.is_empty();
        let id = self
            .jobs_named(name)?
            .into_iter()
            .filter(accepted)
            .map(|job| job.id)
            .min();
        if let Some(id) = id {
            writeln!(file, "\n{id}").map_err(file_error(receipt))?;
        }
        Ok(id)
    }
}

/// Whether a variable would filter or reshape a client's output, make `sbatch` block or submit an
/// array, or carry the sizes of an enclosing allocation into a new job.
fn changes_the_call(name: &str) -> bool {
    const KEPT: [&str; 5] = [
        "SLURM_CONF",
        "SLURM_CONF_SERVER",
        "SLURM_CLUSTERS",
        "SLURM_JWT",
        "SLURM_SACK_SOCKET",
    ];
    const DROPPED: [&str; 7] = [
        "SLURM_",
        "SQUEUE_",
        "SINFO_",
        "SACCT_",
        "SCANCEL_",
        "SBATCH_WAIT",
        "SBATCH_ARRAY",
    ];
    DROPPED.iter().any(|prefix| name.starts_with(prefix)) && !KEPT.contains(&name)
}

/// Sites wrap `sbatch` in scripts that print banners, so only a line that is an id counts.
fn submitted_id(output: &str) -> Option<JobId> {
    output.lines().rev().find_map(|line| line.parse().ok())
}

fn statuses(program: &'static str, output: &str) -> Result<Vec<JobStatus>, Error> {
    // With SLURM_CLUSTERS set, each cluster's lines have a heading.
    let lines = output
        .lines()
        .filter(|line| !line.trim().is_empty() && !line.starts_with("CLUSTER:"));
    lines
        .map(|line| JobStatus::parse(line).ok_or_else(|| unreadable(program, line)))
        .collect()
}

fn unreadable(program: &'static str, line: &str) -> Error {
    let line = line.to_owned();
    Error::Output { program, line }
}

fn join(ids: &[JobId]) -> String {
    ids.iter()
        .map(JobId::to_string)
        .collect::<Vec<_>>()
        .join(",")
}

fn file_error(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::File {
        path: path.to_owned(),
        cause,
    }
}
