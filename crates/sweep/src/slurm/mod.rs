//! Runs jobs through Slurm: one `sbatch` for each, whose script runs `infersweep job`, which starts
//! each process with `srun`.

mod address;
mod error;
mod executor;
mod observe;
mod preflight;
mod queued;
mod script;
mod spawner;

pub(crate) use self::executor::SlurmExecutor;
pub(crate) use self::queued::{QueuedJobs, original_of};
pub(crate) use self::script::{add_site_options, batch_script, time_limit};
pub(crate) use self::spawner::SrunSpawner;
