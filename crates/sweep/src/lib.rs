//! A run: its directory, scheduling, retries and resuming, and one job from launch to results.
//!
//! A [`Planner`] turns a [`Request`] into checked, frozen jobs. [`Run::create`] writes them to
//! a run directory, which is the only state, and [`Run::drive`] works through them on this machine
//! or through Slurm. [`Run::open`] takes a directory up again, whatever ended its last driver, and
//! [`Run::steer`] lets a caller choose the next points from the results so far.
//!
//! ```no_run
//! use std::sync::atomic::AtomicBool;
//!
//! use infersweep_sweep::{Driving, Planner, Request, Run};
//!
//! let mut request = Request::new("examples/quickstart");
//! request.simulate = true;
//! let plan = Planner::new(&request.open_project()?, &request).plan()?;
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
mod deprecated;
mod driving;
mod earlier;
mod executor;
mod failure;
mod forecast;
mod identity;
mod job;
mod local;
mod manifest;
mod plan;
mod request;
mod run;
mod sharing;
mod slurm;
mod store;
mod tune;

use infersweep_source::counted;

#[allow(deprecated)]
pub use deprecated::{dry_run, plan};
pub use driving::Driving;
pub use executor::ExecutorError;
pub use failure::{Blame, Failure};
pub use forecast::{Asked, Costs, Forecaster, Predictions};
pub use job::{Activity, Phase, State, Ticket, run_job, run_shard};
pub use plan::{DryRun, Plan, PlanError, Planner};
pub use request::{Evals, Request};
pub use run::{
    Event, JobResults, JobStatus, Room, Run, RunError, RunStatus, Steering, Summary, cancel, status,
};
pub use store::StoreError;
pub use tune::{TuneError, Tuned, Tuner, Tuning, replay};

/// `1, 2, 4`.
fn listed(items: impl IntoIterator<Item = impl ToString>) -> String {
    items
        .into_iter()
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(", ")
}
