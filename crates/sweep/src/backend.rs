//! The one place that chooses between this machine and a scheduler.

use std::path::Path;

use infersweep_config_model::cluster::Cluster;
use infersweep_launch::supervise::{LocalSpawner, Spawner};

use crate::Driving;
use crate::executor::{Attempt, Executor, ExecutorError};
use crate::job::JobSpec;
use crate::local::LocalExecutor;

pub(crate) fn executor(_: &Cluster, driving: &Driving) -> Box<dyn Executor> {
    Box::new(LocalExecutor::new(&driving.program))
}

/// The batch script of an attempt, where jobs have one.
pub(crate) fn script(_: &Attempt<'_>, _: &Path) -> Result<Option<String>, ExecutorError> {
    Ok(None)
}

pub(crate) fn spawner(_: &JobSpec) -> Result<Box<dyn Spawner>, ExecutorError> {
    Ok(Box::new(LocalSpawner))
}
