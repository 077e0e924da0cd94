//! Jobs on this machine, each on a thread of the driver.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crate::executor::{Attempt, Executor, ExecutorError, Observed};
use crate::job::{JobSpec, run_attempt};
use crate::{Blame, Failure, StoreError, Ticket};

pub(crate) struct LocalExecutor {
    program: PathBuf,
    running: HashMap<Ticket, Running>,
}

struct Running {
    stop: Arc<AtomicBool>,
    thread: JoinHandle<Result<Option<Failure>, StoreError>>,
}

impl LocalExecutor {
    pub fn new(program: &Path) -> Self {
        Self {
            program: program.to_owned(),
            running: HashMap::new(),
        }
    }

    fn observe(&mut self, ticket: &Ticket) -> Observed {
        if self
            .running
            .get(ticket)
            .is_some_and(|job| !job.thread.is_finished())
        {
            return Observed::Running;
        }
        // A ticket of an earlier driver is unknown here, and its job ended with that driver.
        Observed::Ended(
            self.running
                .remove(ticket)
                .and_then(|job| match job.thread.join() {
                    Ok(Ok(_)) => None,
                    Ok(Err(error)) => Some(Failure::new(Blame::Unknown, error)),
                    Err(_) => Some(Failure::new(
                        Blame::Unknown,
                        "infersweep itself failed; report this",
                    )),
                }),
        )
    }
}

impl Executor for LocalExecutor {
    fn preflight(&mut self, jobs: &[&JobSpec]) -> Result<Vec<String>, ExecutorError> {
        // Their workers would share this machine's GPUs, and be counted as if each had its own.
        let spread = jobs
            .iter()
            .filter(|job| !job.is_simulated())
            .filter_map(|job| {
                let workers = &job.deployment.workers;
                let mut nodes = workers.iter().flat_map(|worker| &worker.nodes);
                let first = nodes.next()?;
                nodes.any(|node| node != first).then(|| {
                    let (name, nodes) = (&job.name, job.deployment.nodes);
                    format!(
                        "{name} needs {nodes} nodes; give --cluster FILE, or try it with --simulate"
                    )
                })
            });
        Ok(spread.collect())
    }

    fn submit(&mut self, attempt: &Attempt<'_>) -> Result<Ticket, ExecutorError> {
        let stop = Arc::new(AtomicBool::new(false));
        let (dir, number) = (attempt.dir.path().to_owned(), attempt.number);
        let (program, flag) = (self.program.clone(), Arc::clone(&stop));
        let secrets = attempt.secrets.clone();
        let thread = thread::Builder::new()
            .name("job".to_owned())
            .spawn(move || run_attempt(&dir, number, &program, &secrets, &flag, &|_| {}))
            .map_err(|cause| ExecutorError::Refused(format!("cannot start a thread: {cause}")))?;
        let ticket = Ticket(attempt.tag.clone());
        self.running
            .insert(ticket.clone(), Running { stop, thread });
        Ok(ticket)
    }

    fn adopt(&mut self, _: &Attempt<'_>) -> Result<Option<Ticket>, ExecutorError> {
        Ok(None)
    }

    fn poll(&mut self, attempts: &[(Attempt<'_>, Ticket)]) -> Result<Vec<Observed>, ExecutorError> {
        Ok(attempts
            .iter()
            .map(|(_, ticket)| self.observe(ticket))
            .collect())
    }

    fn cancel(&mut self, tickets: &[Ticket]) -> Result<(), ExecutorError> {
        for job in tickets.iter().filter_map(|ticket| self.running.get(ticket)) {
            job.stop.store(true, Ordering::Relaxed);
        }
        Ok(())
    }

    fn poll_interval(&self) -> Duration {
        Duration::from_millis(50)
    }
}

/// A driver that gives up leaves no engine running.
impl Drop for LocalExecutor {
    fn drop(&mut self) {
        self.running
            .values()
            .for_each(|job| job.stop.store(true, Ordering::Relaxed));
        for (_, job) in self.running.drain() {
            let _ = job.thread.join();
        }
    }
}
