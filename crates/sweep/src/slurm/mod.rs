//! Runs jobs through Slurm: one `sbatch` for each, whose script runs `infersweep job`, which starts
//! each process with `srun`.

mod executor;
mod observe;
mod preflight;
mod script;
mod spawner;

pub(crate) use self::executor::SlurmExecutor;
pub(crate) use self::script::batch_script;
pub(crate) use self::spawner::SrunSpawner;

use crate::executor::ExecutorError;

fn refused(reason: impl ToString) -> ExecutorError {
    ExecutorError::Refused(reason.to_string())
}

fn slurm_error(error: infersweep_slurm::Error) -> ExecutorError {
    use infersweep_slurm::Error::Output;
    // After output that cannot be read, too, the call may have had its effect.
    if error.is_transient() || matches!(error, Output { .. }) {
        ExecutorError::Unreachable(error.to_string())
    } else {
        refused(error)
    }
}
