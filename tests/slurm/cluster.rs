//! One test's use of the loopback cluster.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use serde_json::Value;
use tempfile::TempDir;

use crate::support::{self, Ran, needed, repository, wait_until};

/// Small tests share the nodes. One that needs most of them, or takes one down, has them alone.
static NODES: RwLock<()> = RwLock::new(());

/// Every process of a test inherits this variable, through `sbatch` and `srun` too.
const MARK: &str = "INFERSWEEP_TEST_FOLDER";

/// A project folder whose run directory is `out`. Its Slurm jobs are cancelled when it is dropped.
pub struct Trial {
    dir: TempDir,
    _shared: Option<RwLockReadGuard<'static, ()>>,
    _alone: Option<RwLockWriteGuard<'static, ()>>,
}

/// A job as `squeue` lists it.
#[derive(Debug)]
pub struct Queued {
    pub id: String,
    pub state: String,
    pub nodes: usize,
}

impl Trial {
    pub fn sharing(dir: TempDir) -> Self {
        needed("INFERSWEEP_SLURM");
        Self {
            dir,
            _shared: Some(NODES.read().unwrap_or_else(PoisonError::into_inner)),
            _alone: None,
        }
    }

    pub fn alone(dir: TempDir) -> Self {
        needed("INFERSWEEP_SLURM");
        Self {
            dir,
            _shared: None,
            _alone: Some(NODES.write().unwrap_or_else(PoisonError::into_inner)),
        }
    }

    pub fn path(&self) -> &Path {
        self.dir.path()
    }

    /// `infersweep ARGS` in the project.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = support::infersweep(self.path(), args);
        command
            .env(MARK, self.path())
            .env("INFERSWEEP", support::binary());
        command
    }

    /// `infersweep run ARGS` on the project's `cluster.yaml`, or else on the example.
    pub fn run(&self, args: &[&str]) -> Command {
        let own = self.path().join("cluster.yaml");
        let cluster = if own.exists() { own } else { loopback() };
        let mut command = self.command(&["run", "--out", "out", "--cluster"]);
        command.arg(cluster).args(args);
        command
    }

    /// Gives `command` an `sbatch` that passes every test, and runs `code` for a submission.
    pub fn wrap_sbatch(&self, command: &mut Command, code: &str) {
        self.wrap(
            command,
            "sbatch",
            &format!("case $* in *--test-only*) exit ;; esac\n{code}"),
        );
    }

    /// Gives `command` a `program` that runs `code`, with the real one on its `PATH`.
    pub fn wrap(&self, command: &mut Command, program: &str, code: &str) {
        let script = format!("#!/bin/sh\nPATH=${{PATH#*:}}\n{code}\n");
        let file = support::write(self.path(), &format!("bin/{program}"), script);
        fs::set_permissions(file, fs::Permissions::from_mode(0o755)).unwrap();
        first_on_path(command, &self.path().join("bin"));
    }

    /// The Slurm jobs of this project, finished ones included, oldest first.
    pub fn jobs(&self) -> Vec<Queued> {
        let listed = slurm(
            "squeue",
            &[
                "--noheader",
                "--states=all",
                "--sort=i",
                "--format=%i|%T|%D|%Z",
            ],
        );
        let rows = listed
            .lines()
            .map(|line| line.splitn(4, '|').collect::<Vec<_>>());
        rows.filter(|row| Path::new(row[3]).starts_with(self.path()))
            .map(|row| Queued {
                id: row[0].to_owned(),
                state: row[1].to_owned(),
                nodes: row[2].parse().unwrap(),
            })
            .collect()
    }

    /// Asserts how each Slurm job ended, and that no process is left.
    #[track_caller]
    pub fn leaves(&self, states: &[&str]) {
        assert_eq!(
            self.jobs()
                .into_iter()
                .map(|job| job.state)
                .collect::<Vec<_>>(),
            states
        );
        let mark = format!("{MARK}={}", self.path().display());
        let is_ours = |entry: fs::DirEntry| {
            let variables = fs::read(entry.path().join("environ")).unwrap_or_default();
            variables
                .split(|&byte| byte == 0)
                .any(|variable| variable == mark.as_bytes())
        };
        wait_until("its processes are gone", || {
            !fs::read_dir("/proc").unwrap().flatten().any(is_ours)
        });
    }

    /// The jobs of `infersweep status`.
    pub fn status(&self) -> Vec<Value> {
        let status = finish(self.command(&["status", "out", "--format", "json"])).json();
        status["jobs"].as_array().unwrap().clone()
    }

    /// The records of `agg_bmk.json`.
    pub fn records(&self) -> Vec<Value> {
        support::records(&self.path().join("out"))
    }

    /// The concurrencies of those records, lowest first.
    pub fn concurrencies(&self) -> Vec<u64> {
        support::concurrencies(&self.records())
    }

    /// The file of each finished point, with its content.
    pub fn points(&self) -> Vec<(PathBuf, Vec<u8>)> {
        let jobs = fs::read_dir(self.path().join("out/jobs"))
            .into_iter()
            .flatten()
            .flatten();
        let files = jobs.flat_map(|job| fs::read_dir(job.path()).into_iter().flatten().flatten());
        let records = files.filter(|file| file.file_name().to_string_lossy().starts_with("agg_"));
        records
            .map(|file| (file.path(), fs::read(file.path()).unwrap()))
            .collect()
    }
}

impl Drop for Trial {
    fn drop(&mut self) {
        if std::thread::panicking() {
            for job in self.jobs() {
                let _ = Command::new("scancel").args(["--quiet", &job.id]).status();
            }
        }
    }
}

pub fn loopback() -> PathBuf {
    repository("examples/clusters/loopback-slurm.yaml")
}

/// Runs one of Slurm's clients.
#[track_caller]
pub fn slurm(program: &str, args: &[&str]) -> String {
    let mut client = Command::new("timeout");
    client.args(["60", program]).args(args);
    finish(client).exits(0).stdout
}

pub fn finish(mut command: Command) -> Ran {
    command.output().unwrap().into()
}

/// Puts `folder` before the rest of `PATH`.
pub fn first_on_path(command: &mut Command, folder: &Path) {
    let rest = std::env::var_os("PATH").unwrap();
    let folders = std::iter::once(folder.to_owned()).chain(std::env::split_paths(&rest));
    command.env("PATH", std::env::join_paths(folders).unwrap());
}
