//! A run: its directory, scheduling, retries and resuming, and one job from launch to results.
//!
//! [`plan`] turns a [`Request`] into frozen jobs and starts nothing. [`Run::create`] writes them to
//! a run directory, which is the only state, and [`Run::drive`] works through them on this machine
//! or through Slurm. [`Run::open`] takes a directory up again, whatever ended its last driver.
//!
//! ```no_run
//! use std::sync::atomic::AtomicBool;
//!
//! use infersweep_sweep::{Driving, Request, Run, plan};
//!
//! let mut request = Request::new("examples/quickstart");
//! request.simulate = true;
//! let plan = plan(&request.open_project()?, &request)?;
//!
//! // Jobs start the simulator, and their batch scripts, through the `infersweep` program.
//! let driving = Driving::new("/usr/local/bin/infersweep");
//! plan.preflight(&driving)?;
//! let mut run = Run::create("runs/first", plan)?;
//! let summary = run.drive(&driving, &AtomicBool::new(false), &mut |event| println!("{event}"))?;
//! println!("{}", summary.report.table());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod backend;
mod executor;
mod failure;
mod job;
mod local;
mod plan;
mod run;
mod slurm;
mod store;

pub use executor::{ExecutorError, Ticket};
pub use failure::{Blame, Failure};
pub use job::{Activity, Phase, run_job, run_shard};
pub use plan::{DryRun, Evals, Plan, PlanError, Request, dry_run, plan};
pub use run::{
    Driving, Event, JobStatus, Run, RunError, RunStatus, State, Summary, cancel, status,
};
pub use store::StoreError;

/// `1, 2, 4`.
fn listed(items: impl IntoIterator<Item = impl ToString>) -> String {
    items
        .into_iter()
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(", ")
}
