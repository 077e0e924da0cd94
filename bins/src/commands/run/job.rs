//! `infersweep job`, which a run starts on the nodes of a cluster.

use std::path::PathBuf;

use infersweep_sweep::{run_job, run_shard};

use super::DrivingArgs;
use crate::exit::{Outcome, Verdict};
use crate::{interrupt, terminal};

/// Run one job of a run directory. Batch scripts call this; people use `run` and `resume`
#[derive(clap::Args)]
#[command(after_help = "Example:\n  infersweep job runs/20260301-120000/jobs/NAME --attempt 1")]
pub struct Args {
    /// The job's folder
    folder: PathBuf,
    /// Which attempt this is
    #[arg(long, default_value_t = 1)]
    attempt: u32,
    /// Only generate this share of the load that a job has ordered in the folder
    #[arg(long, value_name = "INDEX", conflicts_with = "attempt")]
    shard: Option<u32>,
}

pub fn run(args: Args) -> Outcome {
    let stop = interrupt::stop_flag()?;
    let program = DrivingArgs::default().resolve()?.program;
    let failure = match args.shard {
        Some(index) => run_shard(&args.folder, index, &stop).err(),
        None => run_job(&args.folder, args.attempt, &program, &stop, &|at| {
            terminal::note(at)
        })?,
    };
    failure.iter().for_each(terminal::error);
    Ok(Verdict::passed(failure.is_none()))
}
