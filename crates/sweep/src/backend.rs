//! Choosing between this machine and a scheduler.

use std::path::Path;

use infersweep_config_model::cluster::{Cluster, Scheduler};

use crate::Driving;
use crate::executor::{Attempt, Executor, ExecutorError};
use crate::local::LocalExecutor;
use crate::slurm::{SlurmExecutor, batch_script};

#[deny(clippy::wildcard_enum_match_arm)]
pub(crate) fn executor(cluster: &Cluster, driving: &Driving) -> Box<dyn Executor> {
    match cluster.scheduler {
        Scheduler::Local => Box::new(LocalExecutor::new(&driving.program)),
        Scheduler::Slurm => Box::new(SlurmExecutor::new(driving)),
        _ => unreachable!(),
    }
}

/// The batch script of an attempt, where jobs have one.
#[deny(clippy::wildcard_enum_match_arm)]
pub(crate) fn script(
    attempt: &Attempt<'_>,
    program: &Path,
) -> Result<Option<String>, ExecutorError> {
    match attempt.spec.cluster.scheduler {
        Scheduler::Local => Ok(None),
        Scheduler::Slurm => Ok(Some(batch_script(attempt, program)?.to_string())),
        _ => unreachable!(),
    }
}
