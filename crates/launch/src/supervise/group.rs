//! A child and all its descendants.
//!
//! Each command joins the process group of a small shell, its guard, which is started first and
//! outlives a supervisor that is killed. The guard also keeps the group's id from being reused.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{self, Child, ExitStatus, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, setpgid, waitid};

use super::secrets::Secrets;
use super::{Command, Error, Tail};

const GUARD: &str = include_str!("guard.sh");

/// Names the log of a command, in its environment and that of its descendants.
pub(super) const LOG_VARIABLE: &str = "INFERSWEEP_LOG";

/// How long a process gets to end once it has been killed.
pub(super) const FORCED: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub(super) struct Group {
    pub(super) name: String,
    log: PathBuf,
    log_start: u64,
    local: bool,
    secrets: Secrets,
    children: Mutex<Children>,
}

#[derive(Debug)]
struct Children {
    main: Child,
    /// Gone once the group has been killed.
    guard: Option<Child>,
}

impl Group {
    /// Starts `command` by its `launcher`, adding the output to `log`. It is `local` unless its
    /// tasks run elsewhere. `run` is unique to the supervisor.
    pub(super) fn spawn(
        command: &Command,
        mut launcher: process::Command,
        log: &Path,
        local: bool,
        run: &str,
    ) -> Result<Self, Error> {
        static STARTED: AtomicU64 = AtomicU64::new(0);
        let failed = |program: &str, cause| Error::Spawn {
            process: command.name.clone(),
            program: program.to_owned(),
            cause,
        };
        let (output, errors, log_start) = open(log).map_err(Error::file(log))?;
        let mut mark = String::new();
        if local {
            // In the name, so that a supervisor inside another adds to the marks.
            let variable = format!(
                "INFERSWEEP_GROUP_{run}_{}",
                STARTED.fetch_add(1, Ordering::Relaxed)
            );
            launcher.env(&variable, "1").env(LOG_VARIABLE, log);
            mark = variable + "=";
        }
        let mut guard = process::Command::new("/bin/sh")
            .args(["-c", GUARD, "infersweep-guard", &mark])
            .current_dir("/")
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .map_err(|cause| failed("/bin/sh", cause))?;
        // Under qemu, `spawn` returns before the guard has made its group. Elsewhere this is refused.
        let _ = setpgid(Some(Pid::from_child(&guard)), None);
        launcher.stdin(Stdio::null()).stdout(output).stderr(errors);
        match launcher.process_group(guard.id().cast_signed()).spawn() {
            Ok(main) => Ok(Self {
                name: command.name.clone(),
                log: log.to_owned(),
                log_start,
                local,
                secrets: Secrets::of(command),
                children: Mutex::new(Children {
                    main,
                    guard: Some(guard),
                }),
            }),
            Err(cause) => {
                let _ = guard.kill();
                let _ = guard.wait();
                Err(failed(&launcher.get_program().to_string_lossy(), cause))
            }
        }
    }

    /// How the command ended, if it has.
    pub(super) fn status(&self) -> Option<ExitStatus> {
        self.children().main.try_wait().ok().flatten()
    }

    pub(super) fn tail(&self) -> Tail {
        Tail::after(&self.log, self.log_start, &self.secrets)
    }

    fn children(&self) -> MutexGuard<'_, Children> {
        self.children.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn signal(&self, name: &str) {
        let mut children = self.children();
        if let Some(orders) = children
            .guard
            .as_mut()
            .and_then(|guard| guard.stdin.as_mut())
        {
            // If the guard is gone, `reap` still kills the group.
            let _ = orders.write_all(format!("{name}\n").as_bytes());
        }
    }

    /// Lets the guard carry out its last order, and does so itself if the guard fails to.
    fn reap(&self, deadline: Instant) {
        let Some(mut guard) = self.children().guard.take() else {
            return;
        };
        // Unlike `try_wait`, this leaves the guard a zombie, whose id no other group can take.
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        let id = Pid::from_child(&guard);
        wait_until(deadline, || {
            !matches!(waitid(WaitId::Pid(id), options), Ok(None))
        });
        let _ = kill_process_group(id, Signal::KILL);
        let _ = guard.wait();
        // A process that is stuck in a GPU driver cannot be waited for.
        wait_until(Instant::now() + FORCED, || self.status().is_some());
    }
}

/// Asks `groups` to end, gives them `grace`, and kills whatever is left of them.
pub(super) fn stop(groups: &[Arc<Group>], grace: Duration) {
    let over = || groups.iter().all(|group| group.status().is_some());
    // A launcher hands INT on to its tasks, and kills them on TERM.
    for group in groups {
        group.signal(if group.local { "TERM" } else { "INT" });
    }
    if !wait_until(Instant::now() + grace, over) && groups.iter().any(|group| !group.local) {
        groups.iter().for_each(|group| group.signal("TERM"));
        wait_until(Instant::now() + FORCED, over);
    }
    groups.iter().for_each(|group| group.signal("KILL"));
    let deadline = Instant::now() + FORCED;
    groups.iter().for_each(|group| group.reap(deadline));
}

pub(super) fn wait_until(deadline: Instant, mut done: impl FnMut() -> bool) -> bool {
    while !done() {
        if Instant::now() >= deadline {
            return false;
        }
        thread::sleep(Duration::from_millis(5));
    }
    true
}

fn open(log: &Path) -> io::Result<(File, File, u64)> {
    let file = File::options().create(true).append(true).open(log)?;
    let length = file.metadata()?.len();
    Ok((file.try_clone()?, file, length))
}
